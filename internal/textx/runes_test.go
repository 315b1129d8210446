package textx

import (
	"strings"
	"testing"
)

func TestCut(t *testing.T) {
	stray := strings.Repeat("\x80", 20)
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{
		{"", 3, ""}, {"abc", -1, ""}, {"abc", 2, "ab"}, {"abc", 9, "abc"},
		{"a😀b", 4, "a"}, {"a😀b", 5, "a😀"}, {stray, 10, stray[:10]},
	} {
		if got := Cut(c.text, c.limit); got != c.want {
			t.Errorf("Cut(%q, %d) = %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}

package playground

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

// drawn writes a diff with its marked words in brackets.
func drawn(before, after string) string {
	var out strings.Builder
	for _, line := range diffLines(before, after) {
		out.WriteString("|" + line.Sign)
		for i, span := range line.Spans {
			if i%2 == 1 {
				span = "[" + span + "]"
			}
			out.WriteString(span)
		}
	}
	return out.String()
}

func TestDiffsMarkWords(t *testing.T) {
	for _, c := range [][3]string{
		{"same", "same", ""},
		{"", "new", "|+new"},
		{"a\nb", "a\n\nb", "| a|+| b"},
		{"Be very brief, größer.", "Be quite kind, größte.", "|-Be [very brief], [größer].|+Be [quite kind], [größte]."},
		{"请简短回答", "请详细回答", "|-请[简短]回答|+请[详细]回答"},
	} {
		rig.Equal(t, c[0], drawn(c[0], c[1]), c[2])
	}
	long := strings.Repeat("word ", 2000)
	if got := drawn(long+"old", long+"new"); len(got) > 1000 || !strings.HasSuffix(got, "[new]") {
		t.Errorf("a change at the end of a long line: %s", got)
	}
	if got := drawn(strings.Repeat("a b\n", 1e5), strings.Repeat("c d\n", 1e5)); len(got) > 3*maxChangeBytes || !strings.Contains(got, "|+") {
		t.Errorf("a large diff has %d bytes", len(got))
	}
}

func TestMarkedLinesKeepTheirText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := func() []string {
		var text string
		for range random.IntN(30) {
			text += []string{"a", "bé", " ", "\n", ".", "字"}[random.IntN(6)]
		}
		return strings.Split(text, "\n")
	}
	for range 500 {
		removed, added := lines(), lines()
		var got []string
		for _, line := range markWords(removed, added) {
			got = append(got, strings.Join(line.Spans, ""))
		}
		rig.Equal(t, "the lines", strings.Join(got, "\n"), strings.Join(append(removed, added...), "\n"))
	}
}

func TestArgumentsAreComparedAsJSON(t *testing.T) {
	path := func(arguments string) []comparedCall {
		node := &transcript.CallNode{Call: transcript.Call{Name: "f", Arguments: arguments}, Result: &transcript.Result{Status: transcript.StatusOK}}
		return callsOf([]*transcript.Step{{Calls: []*transcript.CallNode{node}}}, 0)
	}
	for arguments, want := range map[string]string{
		`{ "b": 1, "a": 12345678901234567890 }`: "Same path",
		`{"a":12345678901234567891,"b":1}`:      "Same tools, other arguments",
		`{"a":`:                                 "Same tools, other arguments",
	} {
		got, _ := comparePaths(path(`{"a":12345678901234567890,"b":1}`), path(arguments))
		rig.Equal(t, arguments, got, want)
	}
}

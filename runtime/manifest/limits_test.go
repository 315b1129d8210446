package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/manifest"
)

func TestTooManyValues(t *testing.T) {
	list := func(name string, items int) string {
		return doc("v1", "Service", name, "spec: ["+strings.Repeat("a,", items)+"]")
	}
	for text, want := range map[string]string{
		list("s", 1_000_000):               "more than the limit of 200000 commas",
		strings.Repeat("--- a\n", 100_000): "the file holds more than the limit of 500000",
	} {
		wantText(t, load(t, options{}, write(t, t.TempDir(), names{"a.yaml": text})).Findings(), want)
	}
	files := names{}
	for i := range 3 {
		files[fmt.Sprint(i, ".yaml")] = list(fmt.Sprint("s", i), 190_000)
	}
	_, err := manifest.Load([]string{write(t, t.TempDir(), files)}, nil)
	wantText(t, err, "2.yaml:2: the manifests together hold more than the limit")
}

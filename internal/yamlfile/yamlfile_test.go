package yamlfile_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bridle/bridle/internal/yamlfile"
)

// read gives each document as "line JSON", or as its problem.
func read(t *testing.T, text string) (out []string) {
	t.Helper()
	documents, err := yamlfile.Read("f", strings.NewReader(text))
	if err != nil {
		return []string{err.Error()}
	}
	for _, document := range documents {
		if document.Problem != nil {
			out = append(out, document.Problem.String())
		} else if data, err := document.JSON(); err != nil {
			out = append(out, err.Error())
		} else {
			out = append(out, fmt.Sprintf("%d %s", document.Line, data))
		}
	}
	return out
}

func TestAsPeopleSaveIt(t *testing.T) {
	const clean = "# comment\n---\na: |\n  é\n  ---\n--- # empty\n\n---\nb: 1\n...\n%YAML 1.2\n--- {c: 2}\n---\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"joined files with BOMs": strings.ReplaceAll(clean, "\n---\nb", "\n\ufeff---\nb"), "no last newline": strings.TrimSpace(clean),
	} {
		if diff := cmp.Diff([]string{`3 {"a":"é\n---\n"}`, `9 {"b":1}`, `12 {"c":2}`}, read(t, text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestDocuments(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nest := func(inner string, depth int) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	for text, want := range map[string]string{
		"a: &x {k: 1, j: 1}\nb: {<<: *x, k: 2}":                 `1 {"a":{"j":1,"k":1},"b":{"j":1,"k":2}}`,
		"[123456789012345678901234, 0x10, True, ~, 2020-01-01]": `1 [123456789012345678901234,16,true,null,"2020-01-01"]`,
		"a: .inf":                           "holds a number that JSON cannot express",
		"a: 1\n---\nb: 1\n c: 2\n---\nd: 1": `1 {"a":1}|f:4: invalid YAML: mapping values are not allowed in this context|6 {"d":1}`,
		"a:\n\tb: 1":                        "f:2: invalid YAML: found character that cannot start any token (YAML is indented with spaces",
		"---\n---\nkind: a\nkind: b":        `f:4: key "kind" is already set on line 3`,
		"a: 1\nb: {c: d]\ne: 1":             "f:2: invalid YAML",
		"a: 1\nb: caf\xe9":                  "f:2: the text is not UTF-8",
		"a: {{ b }}":                        "f:1: a key must be text",
		"a: &x [*x]":                        "f:1: alias *x is inside its own anchor",
		bomb:                                "aliases expand to more than the limit of 1 MiB",
		nest("", 200):                       "nested deeper than the limit of 100",
		"a: &x " + nest("", 60) + "\nb: " + nest("*x", 60): "f:2: nested deeper",
		strings.Repeat("x", yamlfile.MaxDocumentBytes+1):   "f:1: the document is larger than the limit of 3 MiB",
		strings.Repeat("x", yamlfile.MaxFileBytes+1):       "f: the file is larger than the limit of 32 MiB",
	} {
		if got := strings.Join(read(t, text), "|"); !strings.Contains(got, want) {
			t.Errorf("%.60q: got %.200s, want %s", text, got, want)
		}
	}
}

type settings struct {
	Name   string            `yaml:"name,required"`
	Note   string            `yaml:"note,expected"`
	Mode   string            `yaml:"mode" enum:"fast|slow"`
	On     bool              `yaml:"enabled"`
	Ratio  *float64          `yaml:"ratio"`
	Count  int               `yaml:"count" min:"1"`
	Wait   time.Duration     `yaml:"wait"`
	Tags   []string          `yaml:"tags" max:"2"`
	Labels map[string]string `yaml:"labels"`
	Raw    json.RawMessage   `yaml:"raw"`
	Inner  *struct {
		Depth int `yaml:"depth"`
	} `yaml:"inner"`
}

func findingsOf(t *testing.T, text string) yamlfile.Findings {
	t.Helper()
	documents, err := yamlfile.Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents[0].Decode("spec", &settings{}).Sorted()
}

func TestDecode(t *testing.T) {
	var got settings
	documents, _ := yamlfile.Read("f", strings.NewReader(`{name: 1.10, note: "", enabled: yes, ratio: "0", count: "3", wait: 5m0s, tags: [a], labels: {n: 16384}, raw: {b: [1]}, inner: null}`))
	findings := documents[0].Decode("", &got)
	want := settings{Name: "1.10", On: true, Ratio: new(0.0), Count: 3, Wait: 5 * time.Minute, Tags: []string{"a"}, Labels: map[string]string{"n": "16384"}, Raw: []byte(`{"b":[1]}`)}
	if diff := cmp.Diff(want, got); diff != "" || len(findings) > 0 {
		t.Error(diff, findings)
	}
}

func TestDecodeFindings(t *testing.T) {
	findings := findingsOf(t, "mode: fst\nratio: sk-hidden\ncount: 0\nwait: 30\ntags: [a, b, {}]\nlables: {}\ndepth: 1\ninner: x\n\"\\e[2J\": 1")
	want := `f:1: spec.mode is "fst" (did you mean "fast"?); it must be one of fast, slow
f:1: spec.name is missing
f:1: spec.note is missing
f:2: spec.ratio must be a number such as 0.5
f:3: spec.count must be at least 1
f:4: spec.wait must be a duration such as 30s or 5m
f:5: spec.tags has 3 entries; the limit is 2
f:5: spec.tags[2] must be text
f:6: spec has an unknown field "lables" (did you mean "labels"?)
f:7: spec has an unknown field "depth" (did you mean "inner.depth"?)
f:8: spec.inner must be a mapping with fields such as depth
f:9: spec has an unknown field "\x1b[2J"`
	if diff := cmp.Diff(want, findings.Error()); diff != "" {
		t.Error(diff)
	}
	if usable, err := findings.Split(); len(usable) != 6 || err == nil {
		t.Errorf("split into %v and %v", usable, err)
	}
}

func TestErrorSurvivesManyWarnings(t *testing.T) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "unknown%d: 1\n", i)
	}
	if warnings, err := findingsOf(t, text.String()).Split(); len(warnings) != 100 || err == nil {
		t.Errorf("got %d warnings and error %v", len(warnings), err)
	}
}

// Package architecture has no code. Its tests hold the packages to the arrows in docs/design.md.
package architecture

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bridle/bridle/"

// host stands above the other packages, although its folder is in runtime.
const host = "runtime/host"

// list returns, for each of our packages that the binary links, the words that a template prints.
func list(t *testing.T, template string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} "+template, module+"cmd/bridle").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		if rest, ours := strings.CutPrefix(line, module); ours {
			words := strings.Fields(strings.ReplaceAll(rest, module, ""))
			packages[words[0]] = words[1:]
		}
	}
	if packages["runtime"] == nil {
		t.Fatalf("go list did not find the runtime in:\n%s", out)
	}
	return packages
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestArrowsPointOneWay(t *testing.T) {
	// Ours are told from the standard library's "runtime" by their prefix.
	deps := list(t, `{{range .Deps}}{{if eq (printf "%.32s" .) "`+module+`"}}{{.}} {{end}}{{end}}`)
	for from, forbidden := range map[string][]string{
		"runtime/transcript": {"runtime", "runtime/revision", "model", "toolbridge", "snapshot", "a2aserver"},
		"runtime/revision":   {"runtime", "model", "toolbridge", "snapshot", "a2aserver"},
		"snapshot":           {"runtime", "runtime/transcript", "model", "toolbridge", "a2aserver"},
		"model":              {"runtime", "toolbridge", "snapshot", "a2aserver"},
		"toolbridge":         {"runtime", "a2aserver", "internal/kagent"},
		"runtime":            {"a2aserver", "internal/kagent"},
		"cmd":                {"internal/testkit/scripted", "internal/testkit/testmcp", "internal/testkit/kagenttest", "internal/testkit/rig"},
	} {
		for name, imported := range deps {
			for _, dep := range imported {
				if under(name, from) && name != host && slices.Contains(forbidden, dep) {
					t.Errorf("%s depends on %s", name, dep)
				}
			}
		}
	}
	if !slices.Contains(deps["a2aserver"], "runtime") {
		t.Errorf("a2aserver's dependencies were misread: %v", deps["a2aserver"])
	}
}

func TestLibrariesHaveOneOwner(t *testing.T) {
	owners := map[string][]string{
		"google.golang.org/adk":                  {"runtime", "toolbridge", "internal/adkx", "internal/kagent"},
		"github.com/sashabaranov/go-openai":      {"model", "internal/app/chat"},
		"github.com/anthropics":                  {"model"},
		"github.com/aws":                         {"model", "internal/awskeys", "internal/s3client"},
		"github.com/aws/aws-sdk-go-v2/config":    {"internal/awskeys"}, // it reads the environment itself
		"github.com/minio":                       {"snapshot", "internal/s3client", "toolbridge/skills"},
		"github.com/modelcontextprotocol/go-sdk": {"toolbridge", "internal/app/frontdoor", "cmd/bridle"},
		"github.com/a2aproject/a2a-go/v2/a2asrv": {"a2aserver"},
		"k8s.io":                                 nil,
		"github.com/kagent-dev":                  nil,
	}
	for name, imports := range list(t, `{{join .Imports " "}}`) {
		for _, imported := range imports {
			for library, allowed := range owners {
				if under(imported, library) && !under(name, allowed...) {
					t.Errorf("%s imports %s, which belongs to %v", name, imported, allowed)
				}
			}
		}
	}
}

func TestOnlyTheCommandAndTheHostReadTheEnvironment(t *testing.T) {
	mayExit := map[string]bool{"cmd/bridle": true, "toolbridge/sandbox": true} // the second is the main function of a confined child
	use := regexp.MustCompile(`(?m)^[^/\n]*\b(os\.(Getenv|LookupEnv|Environ|ExpandEnv|Exit)|log\.Fatal)\b`)
	for name, files := range list(t, `{{join .GoFiles " "}}`) {
		for _, file := range files {
			source, err := os.ReadFile(filepath.Join("..", "..", "..", name, file))
			if err != nil {
				t.Fatal(err)
			}
			for _, found := range use.FindAllSubmatch(source, -1) {
				if !mayExit[name] && (name != host || !strings.Contains(string(found[1]), "Env")) {
					t.Errorf("%s/%s uses %s", name, file, found[1])
				}
			}
		}
	}
}

func TestNoPatternIsCompiledAtStart(t *testing.T) {
	eager := regexp.MustCompile(`(?m)^(var )?\s*\w+ += regexp\.MustCompile`)
	for name, files := range list(t, `{{join .GoFiles " "}}`) {
		for _, file := range files {
			source, err := os.ReadFile(filepath.Join("..", "..", "..", name, file))
			if err != nil {
				t.Fatal(err)
			}
			if eager.Match(source) {
				t.Errorf("%s/%s compiles a pattern in every wake: use textx.Regexp", name, file)
			}
		}
	}
}

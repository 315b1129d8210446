package manifest_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

const samples = "../../internal/testkit/testdata/manifests/"

type names = map[string]string

// doc is a manifest of two lines, a marker and the resource. id is name or namespace/name, and more
// metadata may follow it.
func doc(apiVersion, kind, id, body string) string {
	metadata := "name: " + id
	if namespace, name, ok := strings.Cut(id, "/"); ok && !strings.Contains(namespace, ",") {
		metadata = "name: " + name + ", namespace: " + namespace
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {%s}, %s}\n", apiVersion, kind, metadata, body)
}

func v2(kind, id, spec string) string {
	return doc("kagent.dev/v1alpha2", kind, id, "spec: {"+spec+"}")
}
func v3(kind, id, spec string) string {
	return doc("api.kagent.dev/v1alpha3", kind, id, "spec: {"+spec+"}")
}
func secret(id, data string) string    { return doc("v1", "Secret", id, "stringData: {"+data+"}") }
func configMap(id, data string) string { return doc("v1", "ConfigMap", id, "data: {"+data+"}") }
func model(spec string) string         { return v2("ModelConfig", "default-model-config", spec) }
func server(id, spec string) string    { return v2("RemoteMCPServer", id, "description: d, "+spec) }

func agent(id, declarative string) string {
	return v2("Agent", id, "declarative: {systemMessage: Hi, "+declarative+"}")
}

func calls(agents ...string) string {
	return "tools: [{agent: {name: " + strings.Join(agents, "}}, {agent: {name: ") + "}}]"
}

func uses(kind, rest string) string {
	return "tools: [{mcpServer: {kind: " + kind + ", name: " + rest + "}}]"
}

const kagentHarness = "kagent: {}, workload: {}, substrate: {workerPoolRef: {}, snapshotPolicy: {}}"

// inline is a v1alpha3 Agent "a" with its template and harness in it.
func inline(template string) string {
	return v3("Agent", "a", "harness: {"+kagentHarness+"}, template: {modelConfig: {name: default-model-config}, "+template+"}")
}

var ollama = model("provider: Ollama, model: m")

func write(t testing.TB, dir string, files names) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t testing.TB, options manifest.Options, paths ...string) *manifest.Set {
	t.Helper()
	set, err := manifest.Load(paths, &options)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func compile(t testing.TB, set *manifest.Set, name string) *revision.Revision {
	t.Helper()
	rev, _, err := set.Compile(name)
	if err != nil {
		t.Fatal(err)
	}
	return rev
}

// wantConfig resolves a revision as a stored one is resolved, and compares the JSON at some paths of it.
func wantConfig(t *testing.T, rev *revision.Revision, env revision.Env, want names) {
	t.Helper()
	stored, err := revision.Decode(rev.Encode())
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := stored.Resolve(rev.Env(env))
	if err != nil {
		t.Fatal(err)
	}
	config, err := json.Marshal(struct {
		*revision.Agent
		Card json.RawMessage `json:"card"`
	}{resolved.Config, rev.Card})
	if err != nil {
		t.Fatal(err)
	}
	for path, value := range want {
		if got := gjson.GetBytes(config, path).String(); got != value {
			t.Errorf("%s = %s, want %s", path, got, value)
		}
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in: %.1000v", part, got)
		}
	}
}

// A compileCase compiles the agent "a". It must give the error, or else the config and the warning or none.
type compileCase struct {
	manifests      string
	options        manifest.Options
	env            names
	config         names
	warning, error string
}

func runCases(t *testing.T, cases map[string]compileCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.options.Stdin, c.options.Env = strings.NewReader(c.manifests), revision.MapEnv(c.env)
			rev, warnings, err := load(t, c.options, "-").Compile("a")
			if c.error != "" {
				wantText(t, err, strings.Split(c.error, "…")...)
				return
			}
			if err != nil || c.warning == "" && len(warnings) > 0 {
				t.Fatalf("error %v, warnings %v", err, warnings)
			}
			wantText(t, warnings, strings.Split(c.warning, "…")...)
			if strings.Contains(string(rev.Encode())+warnings.Error(), "hidden") {
				t.Errorf("a secret is in %s or %v", rev.Encode(), warnings)
			}
			wantConfig(t, rev, c.options.Env, c.config)
		})
	}
}

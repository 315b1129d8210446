package manifest_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

var standIns = options{Model: "openai/m", Mode: manifest.Inspect, URLs: names{"kagent-tool-server": "http://127.0.0.1:1/mcp"}}

func TestSamples(t *testing.T) {
	env := revision.MapEnv(names{"BRIDLE_SECRET_GATEWAY_KEY_OPENAI_API_KEY": "key"})
	for folder, want := range map[string]names{
		"diagnosis":   {"card.name": "order_diagnosis", "http_tools.0.[params.timeout,tools]": `[15,["get_playbook","diagnose_order"]]`},
		"first-agent": {"sub_agents.0.[name,instruction]": `["log-reader","Quote the lines that matter from {pod}, then explain them."]`},
		"swarm": {
			"sub_agents.#.name": `["kagent__NS__k8s_agent","kagent__NS__boards"]`, "model.api_key": "key",
			"sub_agents.1.http_tools.0.[params.headers.x-gateway-key,require_approval]": `["sample-key-in-plain-text",["create_item"]]`,
		},
	} {
		wantConfig(t, compile(t, load(t, standIns, samples+folder), ""), env, want)
	}
	_, warnings, _ := load(t, options{}, samples+"diagnosis").Compile("")
	wantText(t, warnings, "agent.yaml:16: ", "spec.description is missing", "agent.yaml:34: ", `did you mean "declarative.deployment"`)
}

func TestFind(t *testing.T) {
	set := load(t, options{Namespace: "x", Stdin: strings.NewReader(agent("my-a", "") + agent("b", "") + agent("y/b", ""))}, "-")
	for name, want := range map[string]string{
		"my-a": "x/my-a <nil>", "y/b": "y/b <nil>", "x__NS__my_a": "x/my-a <nil>",
		"b": "choose one of x/b, y/b", "": "--agent: x/b, x/my-a, y/b", "mya": `did you mean "my-a"`,
	} {
		found, err := set.Find(name)
		wantText(t, fmt.Sprint(found.ID(), " ", err), want)
	}
	// The called agent must not take the place of its unreadable caller.
	_, err := load(t, options{Stdin: strings.NewReader(agent("b", "") + "---\nkind: Agent\nspec: [\n")}, "-").Find("")
	wantText(t, err, "--agent", "could not be read")
}

func TestFolderAsPeopleHaveIt(t *testing.T) {
	dir := write(t, t.TempDir(), names{
		"agents.YML":              agent("a", "") + "---\napiVersion: [\n" + agent("broken", "stream: maybe") + v2("Agnet", "c", ""),
		"deep/list.json":          `{"kind": "List", "items": [{"apiVersion": "kagent.dev/v1alpha2", "kind": "ModelConfig", "metadata": {"name": "default-model-config"}, "spec": {"provider": "Ollama", "model": "m"}}]}`,
		"same-again.yaml":         ollama + doc("apps/v1", "Deployment", "a", "spec: {}") + "---\n- op: add\n",
		"chart/templates/a.yaml":  "{{- if .Values.on }}\napiVersion: v1\n{{- end }}\n",
		"prod/kustomization.yaml": "patches:\n- path: model.yaml\n",
		"prod/model.yaml":         model("model: patched"),
		".git/model.yaml":         model("model: other"),
		"notes.txt":               "[",
	})
	set := load(t, options{URLs: names{"elsewhere": "http://127.0.0.1:1"}, Skills: names{"s": "."}}, dir)
	wantConfig(t, compile(t, set, "a"), nil, names{"model.model": "m"})
	wantText(t, set.Findings(), "agents.YML:4: invalid YAML", `did you mean "Agent"`, "helm template", "model.yaml: skipped this kustomize patch", `--url elsewhere matches nothing`, "--skill s matches nothing")
	if len(set.Findings()) != 6 {
		t.Errorf("findings: %v", set.Findings())
	}
	_, _, err := set.Compile("broken")
	wantText(t, err, "agents.YML:6: ", "stream must be true or false")

	write(t, dir, names{"twin.yaml": model("provider: Ollama, model: twin")})
	_, _, err = load(t, options{}, dir).Compile("a")
	wantText(t, err, "twin.yaml:2: ", "also defined, differently, at ", "list.json:1")
	wantConfig(t, compile(t, load(t, options{}, dir, filepath.Join(dir, "twin.yaml")), "a"), nil, names{"model.model": "twin"})
}

func TestOverlayWithoutNamespace(t *testing.T) {
	overlay := write(t, t.TempDir(), names{"local.yaml": model("model: local, apiKeySecret: k, apiKeySecretKey: k") + secret("k", "k: value")})
	wantConfig(t, compile(t, load(t, options{}, samples+"diagnosis", overlay), ""), nil, names{"model.[model,api_key]": `["local","value"]`})
	wantConfig(t, compile(t, load(t, options{}, overlay, samples+"diagnosis"), ""), nil, names{"model.model": "qwen3:8b"})
}

func TestBadArguments(t *testing.T) {
	for want, o := range map[string]options{"--url s": {URLs: names{"s": "localhost:1"}}, "absent": {}} {
		_, err := manifest.Load([]string{"absent"}, &o)
		wantText(t, err, want)
	}
}

func TestReload(t *testing.T) {
	keyed := func(name string) names {
		return names{"model.yaml": model("model: m, apiKeySecretKey: k, apiKeySecret: " + name)}
	}
	dir := write(t, t.TempDir(), keyed("old"))
	set := load(t, options{Stdin: strings.NewReader(agent("a", "") + secret("old", "k: first") + secret("newer", "k: second"))}, dir, "-")
	before := compile(t, set, "a")
	for _, files := range []names{keyed("newer"), {"added.yaml": ""}} {
		if set.Changed() {
			t.Fatal("changed before a write")
		}
		write(t, dir, files)
		if !set.Changed() {
			t.Fatalf("missed %v", files)
		}
		var err error
		set, err = set.Reload()
		if err != nil {
			t.Fatal(err)
		}
	}
	after := compile(t, set, "a")
	wantConfig(t, after, nil, names{"model.api_key": "second"})
	stored, err := revision.Decode(before.Encode())
	if err != nil {
		t.Fatal(err)
	}
	wantConfig(t, stored, after.Env(nil), names{"model.api_key": "first"})
}

func TestLocalSkills(t *testing.T) {
	dir := write(t, t.TempDir(), names{
		"skills/one/SKILL.md": "", "work/SKILL.md": "",
		"a.yaml": ollama + inline("skills: [{name: one, source: {directory: skills/one}}, {name: two, source: {oci: x}}]"),
		"b.yaml": v2("Agent", "b", "skills: {refs: [./skills/one, ./skills/gone]}, declarative: {}"),
	})
	set := load(t, options{Skills: names{"two": filepath.Join(dir, "work")}}, dir)
	wantConfig(t, compile(t, set, "a"), nil, names{
		"agent_plugins.skills.0.source.directory": filepath.Join(dir, "skills", "one"), "agent_plugins.skills.1.source.directory": filepath.Join(dir, "work"),
	})
	_, _, err := set.Compile("b")
	wantText(t, err, "there is no folder", "gone")
}

func sampleText(t testing.TB, folder string) string {
	t.Helper()
	paths, _ := filepath.Glob(samples + folder + "/*.yaml")
	var documents []string
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, string(data))
	}
	return strings.Join(documents, "---\n")
}

// restyle changes all about a node that is not its meaning.
func restyle(random *rand.Rand, node *yaml.Node, flow bool) {
	node.HeadComment, node.Style = "", 0
	switch {
	case node.Tag == "!!str":
		node.Style = []yaml.Style{0, yaml.DoubleQuotedStyle, yaml.SingleQuotedStyle}[random.IntN(3)]
	case len(node.Content) > 0 && random.IntN(4) == 0:
		node.Style, flow = yaml.FlowStyle, true
	}
	for _, child := range node.Content {
		restyle(random, child, flow)
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 {
		pairs := slices.Collect(slices.Chunk(node.Content, 2))
		random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
		node.Content = slices.Concat(pairs...)
		if !flow {
			node.Content[0].HeadComment = fmt.Sprint("note ", random.Int())
		}
	}
}

func TestDigestIgnoresOrderLayoutAndComments(t *testing.T) {
	for _, folder := range []string{"diagnosis", "first-agent", "swarm"} {
		text, want := sampleText(t, folder), compile(t, load(t, standIns, samples+folder), "").Digest
		for seed := range uint64(30) {
			random, files := rand.New(rand.NewPCG(seed, 0)), names{}
			documents := strings.Split(text, "---\n")
			for _, i := range random.Perm(len(documents)) {
				var root yaml.Node
				if err := yaml.Unmarshal([]byte(documents[i]), &root); err != nil {
					t.Fatal(err)
				}
				restyle(random, root.Content[0], false)
				out, err := yaml.Marshal(root.Content[0])
				if err != nil {
					t.Fatal(err)
				}
				files[fmt.Sprintf("%d/%d.yaml", random.IntN(2), random.IntN(3))] += strings.ReplaceAll("---\n"+string(out)+"---\n", "\n", []string{"\n", "\r\n"}[seed%2])
			}
			if got := compile(t, load(t, standIns, write(t, t.TempDir(), files)), "").Digest; got != want {
				t.Fatalf("%s, seed %d: the digest changed for %v", folder, seed, files)
			}
		}
		edited := write(t, t.TempDir(), names{"all.yaml": strings.NewReplacer("k8s_get_resources", "k8s_get", "15s", "16s").Replace(text)})
		if compile(t, load(t, standIns, edited), "").Digest == want {
			t.Errorf("%s: the digest missed an edit", folder)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, folder := range []string{"diagnosis", "first-agent", "swarm"} {
		f.Add(sampleText(f, folder))
	}
	f.Add(ollama + configMap("c", "k: &v v, <<: {j: *v}") + inline(`promptTemplate: {dataSources: [{name: c}]}, systemPrompt: '{{include "c/k"}}', outputSchema: {type: object}, skills: [{name: s, source: {oci: x}}]`))
	f.Add(agent("a", uses("Service", "s")+", memory: {modelConfig: m}, context: {compaction: {}}") + doc("v1", "Service", "s", "spec: {ports: [{port: 1}]}") + secret("k", "k: v"))
	f.Fuzz(func(t *testing.T, text string) {
		set, err := manifest.Load([]string{"-"}, &options{Mode: manifest.Lenient, Stdin: strings.NewReader(text)})
		if err != nil {
			return
		}
		for _, agent := range set.Agents() {
			if rev, _, err := set.Compile(agent.ID()); err == nil {
				wantConfig(t, rev, nil, nil)
			}
		}
	})
}

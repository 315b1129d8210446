package revision_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bridle/bridle/runtime/revision"
)

// One agent in both formats.
const (
	generationA = `{
		"model": {"type": "openai", "model": "gpt-5", "base_url": "", "temperature": 0, "seed": 9007199254740993, "timeout": 30, "max_tokens": 100},
		"description": "d", "instruction": "Use {braces} & <tags>.", "stream": true, "share_tools": false, "network": null,
		"http_tools": [{"params": {"url": "http://tools/mcp", "headers": null, "timeout": 1.5}, "tools": ["a"], "require_approval": true}],
		"sse_tools": [{"params": {"url": "http://tools/sse"}, "tools": [], "require_approval": false}],
		"sub_agents": [{"name": "child", "model": {"type": "bedrock", "model": "m", "additional_model_request_fields": {"z": 1, "a": 9007199254740993}}}],
		"agent_plugins": {"skills": [{"name": "s", "source": {"s3": {"bucket": "b", "key": "k", "versionId": "v"}}}]},
		"memory": {"ttl_days": 3, "embedding": {"provider": "ollama", "model": "e"}},
		"context_config": {"compaction": {"compaction_interval": 5, "summarizer_model": {"type": "anthropic", "model": "h"}}},
		"output": {"json_schema": {"type": "object"}}
	}`
	generationB = `{
		"runtime": {"name": "my-agent", "namespace": "ops", "port": 80, "control_plane_url": "http://controller:8083", "max_content_length": "0",
			"token_propagation": {"enabled": true}, "telemetry": {"traces": {"endpoint": "http://otel:4317", "timeout": "0.500s"}}},
		"agent": {
			"model": {"model": "gpt-5", "openai": {"temperature": 0, "seed": "9007199254740993", "timeout": "30s", "max_tokens": "100"}},
			"description": "d", "instruction": "Use {braces} \u0026 \u003ctags>.", "stream": true,
			"http_tools": [{"params": {"url": "http://tools/mcp", "timeout": "1.500s"}, "tools": ["a"], "require_approval": true}],
			"sse_tools": [{"params": {"url": "http://tools/sse"}}],
			"sub_agents": [{"name": "child", "model": {"model": "m", "bedrock": {"additional_model_request_fields": "eyJhIjo5MDA3MTk5MjU0NzQwOTkzLCJ6IjoxfQ=="}}}],
			"agent_plugins": {"skills": [{"name": "s", "source": {"s3": {"bucket": "b", "key": "k", "version_id": "v"}}}]},
			"memory": {"ttl_days": "3", "embedding": {"provider": "ollama", "model": "e"}},
			"context_config": {"compaction": {"compaction_interval": "5", "summarizer_model": {"model": "h", "anthropic": {}}}},
			"output": {"json_schema": "eyJ0eXBlIjoib2JqZWN0In0="}
		}
	}`
	anyModel = `"model": {"type": "openai", "model": "m"}`
)

func env(pairs ...string) revision.Env {
	values := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = pair[1]
	}
	return revision.MapEnv(values)
}

func parse(t *testing.T, config string, variables ...string) *revision.Loaded {
	t.Helper()
	loaded, err := revision.Parse([]byte(config), nil, env(variables...))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func resolve(t *testing.T, rev *revision.Revision, env revision.Env) *revision.Resolved {
	t.Helper()
	resolved, err := rev.Resolve(env)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func stored(t *testing.T, rev *revision.Revision) *revision.Revision {
	t.Helper()
	decoded, err := revision.Decode(rev.Encode())
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestGenerationsAgree(t *testing.T) {
	a := parse(t, generationA, "KAGENT_NAME", "my-agent", "KAGENT_NAMESPACE", "ops", "KAGENT_PORT", "tcp://10.0.0.1:80", "PORT", "80",
		"KAGENT_API_URL", "http://controller:8083", "KAGENT_PROPAGATE_TOKEN", "true")
	b := parse(t, generationB, "KAGENT_NAME", "overruled")
	if a.Generation != revision.GenerationA || b.Generation != revision.GenerationB || a.Unknown != nil || b.Unknown != nil {
		t.Errorf("got %+v and %+v", a, b)
	}
	if diff := cmp.Diff(string(a.Revision.Encode()), string(b.Revision.Encode())); diff != "" {
		t.Error(diff)
	}
	want := revision.Runtime{Name: "my-agent", Namespace: "ops", Port: 80, ControlPlaneURL: "http://controller:8083", TokenPropagation: revision.TokenPropagation{Enabled: true}}
	if diff := cmp.Diff(want, a.Runtime); diff != "" {
		t.Error(diff)
	}
	want.MaxContentLength, want.Telemetry = new(int64(0)), &revision.Telemetry{Traces: &revision.OTLP{Endpoint: "http://otel:4317", Timeout: 0.5}}
	if diff := cmp.Diff(want, b.Runtime); diff != "" {
		t.Error(diff)
	}
	for _, part := range []string{
		`"seed":9007199254740993`, `"temperature":0`, `{"a":9007199254740993,"z":1}`, `"provider":"ollama"`, `"require_approval":true`,
		`"timeout":1.5`, `"versionId":"v"`, fmt.Sprintf(`"sha256":"%x"`, sha256.Sum256([]byte(`{"type":"object"}`))), `"name":"my_agent"`,
	} {
		if !strings.Contains(string(b.Revision.Encode()), part) {
			t.Errorf("no %s in %s", part, b.Revision.Encode())
		}
	}
}

// Stored sessions name their revision by digest, so it must never change for the same content.
func TestDigestIsOfCanonicalContent(t *testing.T) {
	loaded, err := revision.Parse([]byte(`{"instruction": "\u00e9", `+anyModel+`}`), []byte(`{"z": 1, "name": "a"}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	content := `{"card":{"name":"a","z":1},"config":{"description":"","instruction":"é","model":{"model":"m","type":"openai"}}}`
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(content))); loaded.Revision.Digest != want {
		t.Errorf("digest of %s is not that of %s", loaded.Revision.Encode(), content)
	}
}

func TestBuiltinToolsReachSubagents(t *testing.T) {
	for _, key := range []string{"builtin_tools", "skill_tools"} {
		config := parse(t, `{"runtime": {"`+key+`": {"disable_bash": true}}, "agent": {`+anyModel+`, "sub_agents": [{"name": "c", `+anyModel+`}]}}`).Revision.Config
		if !config.BuiltinTools.DisableBash || !config.SubAgents[0].BuiltinTools.DisableBash {
			t.Errorf("%s: bash is on", key)
		}
	}
}

func TestReferencesInTheRuntimeObject(t *testing.T) {
	config := `{"runtime": {"control_plane_url": "__KAGENT_ENV[URL]__", "token_propagation": {"audiences": ["__KAGENT_ENV[AUDIENCE]__"]}}, "agent": {` + anyModel + `}}`
	got := parse(t, config, "URL", "http://controller:8083", "AUDIENCE", "tools").Runtime
	if got.ControlPlaneURL != "http://controller:8083" || got.TokenPropagation.Audiences[0] != "tools" {
		t.Errorf("got %+v", got)
	}
	if _, err := revision.Parse([]byte(config), nil, env("URL", "u")); err == nil || !strings.Contains(err.Error(), "AUDIENCE") {
		t.Errorf("with a variable unset: %v", err)
	}
}

func TestUnknownKeysAreNamed(t *testing.T) {
	loaded := parse(t, `{"extra": 1, "agent": {"model": {"model": "m", "openai": {"verbosity": "low"}}, "idle": false, "http_tools": [{"params": {"url": "u", "retries": 2}}]}}`)
	if diff := cmp.Diff([]string{"agent.model.openai.verbosity", "agent.http_tools[0].params.retries", "extra"}, loaded.Unknown); diff != "" {
		t.Error(diff)
	}
}

func TestBadConfigs(t *testing.T) {
	deep := `{"name": "c", ` + anyModel + `}`
	for range revision.MaxDepth + 1 {
		deep = `{"name": "c", ` + anyModel + `, "sub_agents": [` + deep + `]}`
	}
	for config, want := range map[string]string{
		`{"agent": {"model": {"openai": {"token_exchange": {"type": "x"}}}}}`:             `model.token_exchange.type is "x"`,
		`{"model": {"type": "openai", "token_exchange": {"type": "GDCHServiceAccount"}}}`: "audience is missing",
		`{` + anyModel + `, "network": {"allowed_domains": "sk-hidden"}}`:                 "network.allowed_domains: expected a list",
		`{"agent": {"model": {"openai": {}, "ollama": {}}}}`:                              "agent.model names two providers",
		`{"agent": {"model": {"openai": {"max_tokens": 1.5}}}}`:                           "agent.model.openai.max_tokens: expected a whole number",
		`{"model": {"type": "openai", "temperature": "sk-hidden"}}`:                       "model.temperature: expected a number",
		`{` + anyModel + `, "http_tools": "sk-hidden"}`:                                   "http_tools: expected a list",
		`{` + anyModel + `, "http_tools": [{"require_approval": "sk-hidden"}]}`:           "http_tools[0].require_approval: expected true, false or a list",
		`{` + anyModel + `, "http_tools": [{"params": {}}]}`:                              "http_tools[0].params.url is missing",
		`{` + anyModel + `, "sub_agents": [null]}`:                                        "sub_agents[0].model is missing",
		`{` + anyModel + `, "sub_agents": [{` + anyModel + `}]}`:                          "sub_agents[0].name is missing",
		`{` + anyModel + `, "output": {"json_schema": "!"}}`:                              "output.json_schema: expected an object",
		`{"model": {"type": "opnai"}}`:                                                    `model.type is "opnai"`,
		`{"model": null}`:                                                                 "model is missing",
		`{"model": `:                                                                      "invalid JSON",
		`[]`:                                                                              "the top level: expected an object",
		deep:                                                                              "nest more than 10 deep",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000):                             "nested more than 200 deep",
		`{"instruction": "` + strings.Repeat("x", revision.MaxBytes) + `"}`:               "limit of 16 MiB",
	} {
		if _, err := revision.Parse([]byte(config), nil, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-hidden") {
			t.Errorf("%.100s: got %v, want %s", config, err, want)
		}
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	if _, err := revision.Load(nil, dir); !errors.Is(err, revision.ErrNoConfig) {
		t.Errorf("empty directory: %v", err)
	}
	for name, content := range map[string]string{"config.json": "\ufeff{\r\n" + anyModel + "}\r\n", "agent-card.json": `{"name": "from_file"}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for want, variables := range map[string]revision.Env{
		"kagent/from-file": env("KAGENT_CONFIG_DIR", dir),
		"kagent/from-env":  env("KAGENT_CONFIG_DIR", dir, "KAGENT_CONFIG_JSON", generationA, "KAGENT_AGENT_CARD_JSON", `{"name": "from_env"}`),
	} {
		if loaded, err := revision.Load(variables, ""); err != nil || loaded.Revision.ID() != want {
			t.Errorf("got %+v, %v; want %s", loaded, err, want)
		}
	}
}

func TestDecode(t *testing.T) {
	rev := parse(t, generationB).Revision
	var indented bytes.Buffer
	if err := json.Indent(&indented, rev.Encode(), "", "\t"); err != nil {
		t.Fatal(err)
	}
	if decoded, err := revision.Decode(indented.Bytes()); err != nil || decoded.Digest != rev.Digest || decoded.Name != "my-agent" {
		t.Errorf("got %+v, %v", decoded, err)
	}
	edited := bytes.Replace(rev.Encode(), []byte("gpt-5"), []byte("gpt-6"), 1)
	if _, err := revision.Decode(edited); err == nil || !strings.Contains(err.Error(), "digest") {
		t.Errorf("edited revision: %v", err)
	}
	if _, err := revision.Decode(bytes.Replace(edited, []byte(rev.Digest), nil, 1)); err != nil {
		t.Errorf("edited revision without a digest: %v", err)
	}
}

func TestParseModel(t *testing.T) {
	for text, want := range map[string]string{
		"ollama/qwen3:8b": "ollama qwen3:8b", "OpenAI/meta/llama": "openai meta/llama", "AnthropicVertexAI/c": "gemini_anthropic c",
		"azure-openai/d": "azure_openai d", "olama/x": `did you mean "ollama"`, "gpt-5": "not PROVIDER/MODEL",
	} {
		m, err := revision.ParseModel(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(m.Type, " ", m.Model)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{generationA, generationB, withSecrets("1")} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, config []byte) {
		loaded, err := revision.Parse(config, nil, nil)
		if err != nil {
			return
		}
		again := stored(t, loaded.Revision)
		if !bytes.Equal(again.Encode(), loaded.Revision.Encode()) {
			t.Errorf("%s came back as %s", loaded.Revision.Encode(), again.Encode())
		}
		resolve(t, again, func(string) (string, bool) { return "value", true })
	})
}

func BenchmarkLoad(b *testing.B) {
	variables := env("KAGENT_CONFIG_JSON", generationA)
	for b.Loop() {
		loaded, err := revision.Load(variables, "")
		if err == nil {
			_, err = loaded.Revision.Resolve(variables)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

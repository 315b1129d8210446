package manifest_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/manifest"
)

func TestModelOverride(t *testing.T) {
	embeds := v2("ModelConfig", "embeds", "model: e")
	remembers := agent("a", "memory: {modelConfig: embeds}, context: {compaction: {summarizer: {modelConfig: default-model-config}}}")
	large := func(id string) string {
		return v2("ModelConfig", id, "provider: Anthropic, model: l, apiKeySecret: keys, apiKeySecretKey: k, anthropic: {maxTokens: 7}")
	}
	usual, gateway := names{"OPENAI_API_KEY": "hidden-usual"}, names{"default-model-config": "http://127.0.0.1:1"}
	const models = "[model.model,context_config.compaction.summarizer_model.model,memory.embedding.type,memory.embedding.model,memory.embedding.base_url]"
	runCases(t, map[string]compileCase{
		"another provider": {manifests: remembers + embeds, env: usual, options: options{Model: "ollama/q", URLs: gateway}, config: names{models: `["q","q","openai","e"]`}},
		"a gateway's key stays with it": {
			manifests: remembers + embeds, env: usual, options: options{Model: "openai/q", URLs: gateway}, config: names{models: `["q","q","openai","e","http://127.0.0.1:1"]`},
		},
		"the embedding server is no gateway": {
			manifests: remembers + embeds, env: usual, options: options{Model: "openai/q", URLs: names{"embeds": "http://127.0.0.1:1"}}, config: names{"model.base_url": ""},
		},
		"absent embedding model": {manifests: remembers, options: options{Model: "ollama/q"}, error: "ModelConfig kagent/embeds, which is not in the manifests"},
		"by name": {
			manifests: remembers + embeds + large("large") + secret("keys", "k: hidden"), env: usual, options: options{Model: "large"},
			config: names{models: `["l","l","openai","e"]`, "model.[type,api_key,max_tokens]": `["anthropic","hidden",7]`},
		},
		"in another namespace": {
			manifests: agent("a", "") + large("team/large") + secret("team/keys", "k: hidden"), options: options{Model: "large"}, config: names{"model.api_key": "hidden"},
		},
		"with its namespace": {
			manifests: agent("a", "") + v2("ModelConfig", "large", "model: no") + v2("ModelConfig", "team/large", "provider: Ollama, model: l"),
			options:   options{Model: "team/large"}, config: names{"model.model": "l"},
		},
		"broken": {manifests: agent("a", "") + v2("ModelConfig", "large", "provider: Olama, model: l"), options: options{Model: "large"}, error: "Olama"},
	})
	for name, want := range map[string]string{"lrage": `did you mean "large"`, "large": "choose one of a/large, b/large", "olama/q": `"ollama"`, "gpt": "is not PROVIDER/MODEL"} {
		_, err := manifest.Load([]string{"-"}, &options{Model: name, Stdin: strings.NewReader(large("a/large") + large("b/large"))})
		wantText(t, err, "--model: ", want)
	}
}

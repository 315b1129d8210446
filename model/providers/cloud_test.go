package providers_test

import (
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

func TestAnthropicOnRealServers(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(testing.TB) string{"Ollama": rig.Ollama, "llama.cpp": rig.LlamaCpp} {
		t.Run(name, func(t *testing.T) {
			cfg := revision.Model{Type: revision.Anthropic, BaseURL: serve(t), MaxTokens: 300}
			converse(t, tiny(t, cfg))
			if name == "llama.cpp" { // Ollama trims a long prompt on this route
				overflows(t, tiny(t, cfg), 40_000)
			}
			cfg.MaxTokens = 1
			stopsAtLimit(t, tiny(t, cfg))
		})
	}
}

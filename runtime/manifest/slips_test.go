package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/manifest"
)

// After a slip, --model would send the prompts and the key to the provider's own host, and not to the gateway.
func TestASlipInAModelConfigUnderTheModelFlag(t *testing.T) {
	const text = `{apiVersion: kagent.dev/v1alpha2, kind: Agent, metadata: {name: a}, spec: {declarative: {systemMessage: x, modelConfig: gateway}}}
--- {apiVersion: kagent.dev/v1alpha2, kind: ModelConfig, metadata: {name: gateway}, spec: {provider: OpenAI, model: m, openAI: {baseUrl: "http://127.0.0.1:1"}}}
`
	compile := func(from, to string, mode manifest.Mode) (warnings, failure string) {
		file := filepath.Join(t.TempDir(), "a.yaml")
		rig.Must(t, os.WriteFile(file, []byte(strings.Replace(text, from, to, 1)), 0o600))
		_, found, err := rig.Value(manifest.Load([]string{file}, &manifest.Options{Model: "openai/other", Mode: mode})).Compile("a")
		return found.Error(), fmt.Sprint(err)
	}
	_, failure := compile("provider: OpenAI", "provider: OpnAI", manifest.Run)
	rig.Contains(t, failure, `did you mean "OpenAI"`)

	_, failure = compile("kind: ModelConfig", "kind: ModelConfg", manifest.Run)
	if !strings.Contains(failure, "ModelConfg") || strings.Contains(failure, "no key") {
		t.Errorf("want the cause alone: %s", failure)
	}

	warnings, _ := compile("modelConfig: gateway", "modelConfig: gatewy", manifest.Inspect)
	rig.Contains(t, warnings, `did you mean "gateway"`)

	_, failure = compile("provider: OpenAI", "provider: Newcomer", manifest.Inspect)
	rig.Equal(t, "the error for a provider that Bridle lacks", failure, "<nil>")
}

package check_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/runtime/manifest"
)

func TestWhatAModelsNameForetells(t *testing.T) {
	for spec, want := range map[string]string{
		`provider: Anthropic, model: claude-opus-4-8, anthropic: {temperature: "0.2"}`:   "claude-opus-4-8 refuses temperature, so it is not sent",
		`provider: Anthropic, model: claude-sonnet-4-6, anthropic: {temperature: "0.2"}`: "",
		`provider: OpenAI, model: gpt-5`:                                                 "shutdown date for gpt-5 is 2026-12-11",
	} {
		text := resource("v1alpha2", "ModelConfig", "m", spec) + resource("v1alpha2", "Agent", "a", "declarative: {systemMessage: x, modelConfig: m}")
		report, out := run(t, check.Options{Offline: true, Manifest: manifest.Options{Stdin: strings.NewReader(text)}}, "-")
		if !report.OK || !strings.Contains(out, want) || want == "" && strings.Contains(out, "refuses") {
			t.Errorf("%s:\n%s", spec, out)
		}
	}
}

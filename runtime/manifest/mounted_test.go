package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

func TestMountedSecrets(t *testing.T) {
	var text strings.Builder
	for _, namespace := range []string{"kagent", "team-a", "team-b", "team-c"} {
		fmt.Fprintf(&text, `---
{apiVersion: kagent.dev/v1alpha2, kind: ModelConfig, metadata: {name: m, namespace: %[1]s}, spec: {provider: OpenAI, model: m, apiKeySecret: llm, apiKeySecretKey: key}}
---
{apiVersion: kagent.dev/v1alpha2, kind: Agent, metadata: {name: a, namespace: %[1]s}, spec: {type: Declarative, declarative: {modelConfig: m, systemMessage: Hi.}}}
`, namespace)
	}
	text.WriteString(`---
{apiVersion: v1, kind: Secret, metadata: {name: llm, namespace: team-a}, stringData: {key: "ENC[sops]"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: llm, namespace: team-c}, stringData: {key: in-the-manifests}}
`)
	dir := t.TempDir()
	mount := func(name, value string) {
		rig.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(value), 0o600))
	}
	mount("llm/key", "of-kagent\n")
	mount("team-a/llm/key", "of-team-a")
	mount("team-c/llm/key", "of-team-c")
	set := rig.Value(manifest.Load([]string{"-"}, &manifest.Options{
		SecretsDir: dir, Stdin: strings.NewReader(text.String()), Env: revision.MapEnv(map[string]string{"BRIDLE_SECRET_TEAM_A_LLM_KEY": "a-variable"}),
	}))
	keyOf := func(id string) string {
		rev, _, err := set.Compile(id)
		if err != nil {
			return err.Error()
		}
		return rig.Value(rev.Resolve(nil)).Config.Model.APIKey
	}
	rig.Equal(t, "the default namespace's", keyOf("kagent/a"), "of-kagent")
	rig.Equal(t, "before a variable", keyOf("team-a/a"), "of-team-a")
	rig.Equal(t, "after the manifests", keyOf("team-c/a"), "in-the-manifests")
	rig.Contains(t, keyOf("team-b/a"), "mount "+filepath.Join(dir, "team-b", "llm", "key"))

	rig.Equal(t, "changed at first", set.Changed(), false)
	mount("team-a/llm/key", "the-rotated-key")
	rig.Equal(t, "changed by a rotation", set.Changed(), true)
	set = rig.Value(set.Reload())
	rig.Equal(t, "rotated", keyOf("team-a/a"), "the-rotated-key")

	rig.Must(t, os.RemoveAll(dir))
	_, err := set.Reload()
	rig.ErrorContains(t, err, "--secrets-dir")
}

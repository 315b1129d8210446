package host_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

func TestTokensAndMountedSecretsDoNotReachAnAgent(t *testing.T) {
	rig.Need(t, sandbox.Available())
	opts, dir := options(t), t.TempDir()
	rig.Must(t, os.MkdirAll(filepath.Join(dir, "keys", "llm"), 0o700))
	write(t, filepath.Join(dir, "keys", "llm", "key"), "mounted")
	write(t, filepath.Join(dir, "behind-a-link"), "- {user: listed, token: the-token-of-ann-1}")
	write(t, filepath.Join(dir, "copy"), "a copy of the-token-of-ann-1")
	opts.Serving.TokensFile, opts.Compile.SecretsDir = filepath.Join(dir, "tokens.yaml"), filepath.Join(dir, "keys")
	rig.Must(t, os.Symlink("behind-a-link", opts.Serving.TokensFile))
	opts.Env, opts.Sandbox.Read = revision.MapEnv(map[string]string{"PATH": os.Getenv("PATH")}), []string{dir}
	opts.Workspace.Enabled, opts.Workspace.Unattended = new(true), new(true)
	opts.Models = func(*revision.Model) (model.Model, error) {
		return scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
			if results := r.Results(); len(results) > 0 {
				return scripted.Say(transcript.Join(results[0].Parts)), nil
			}
			return scripted.Call("bash", fmt.Sprintf(`{"command": "cat %[1]s/copy %[1]s/tokens.yaml %[1]s/behind-a-link %[1]s/keys/llm/key; true"}`, dir)), nil
		}), nil
	}
	answer := ask(t, start(t, opts), "s").Answer()
	rig.Contains(t, answer, "a copy of [redacted]")
	rig.Equal(t, "refusals in "+answer, strings.Count(answer, "Permission denied"), 3)
}

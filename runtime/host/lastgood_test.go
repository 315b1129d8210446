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
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

func send(t *testing.T, h *host.Host, session string, in runtime.Input) (*transcript.Turn, error) {
	return runtime.Collect(h.Session(runtime.Ref{Agent: helper, ID: session}).Turn(t.Context(), h.Agent(helper), in))
}

var hello = runtime.Input{Parts: transcript.Text("Hello")}

// usedKey returns the key with which a new turn asks its model, or why there is no turn.
func usedKey(t *testing.T, h *host.Host) string {
	turn, err := send(t, h, "", hello)
	if err != nil {
		return err.Error()
	}
	return strings.TrimPrefix(turn.Answer(), "key ")
}

func sayKey(m *revision.Model) (model.Model, error) {
	return scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Say("key " + m.APIKey), nil
	}), nil
}

const keyIsGone = `key "key" of Secret kagent/llm is no longer in --secrets-dir`

func TestARemovedKeyStopsItsAgentUntilItIsBack(t *testing.T) {
	for name, c := range map[string]struct {
		mode   host.Mode
		remove func(opts *host.Options, text, keyFile string) error
		back   string
	}{
		"the file":   {host.Server, func(_ *host.Options, _, keyFile string) error { return os.Remove(keyFile) }, "a-new-key"},
		"its value":  {host.Server, func(_ *host.Options, _, keyFile string) error { return os.Truncate(keyFile, 0) }, "a-new-key"},
		"the folder": {host.Server, func(o *host.Options, _, _ string) error { return os.RemoveAll(o.Compile.SecretsDir) }, "a-new-key"},
		"with a broken prompt and no peers": {host.Local, func(o *host.Options, text, keyFile string) error {
			rig.Check(os.WriteFile(o.Manifests[0], []byte(strings.Replace(text, "Be brief.", "{{ .Nme", 1)), 0o600))
			return os.Remove(keyFile)
		}, "a-new-key"},
		"with no manifests": {host.Server, func(o *host.Options, _, keyFile string) error {
			rig.Check(os.Remove(o.Manifests[0]))
			return os.Remove(keyFile)
		}, "the-first-key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, text, keyFile := keyed(t)
			opts.Mode, opts.Models = c.mode, sayKey
			h := start(t, opts)
			if c.mode == host.Server {
				serveStarted(t, h)
			} else {
				go h.Watch(t.Context(), nil)
			}
			rig.Equal(t, "the key", usedKey(t, h), "the-first-key")
			rig.Must(t, c.remove(opts, text, keyFile))
			rig.Eventually(t, "a message is refused", func() bool { return strings.Contains(usedKey(t, h), keyIsGone) })
			_, err := h.Complete(t.Context(), h.Agent(helper), toolbridge.Caller{}, "", hello.Parts)
			rig.ErrorContains(t, err, keyIsGone)

			rig.Must(t, os.MkdirAll(filepath.Dir(keyFile), 0o700))
			write(t, keyFile, c.back+"\n")
			rig.Eventually(t, "it works again", func() bool { return !strings.Contains(usedKey(t, h), keyIsGone) })
			rig.Equal(t, "the key", usedKey(t, h), c.back)
		})
	}
}

func TestARemovedKeyEndsAWorkingTurn(t *testing.T) {
	for name, next := range map[string]*transcript.Reply{"before a tool": scripted.Call("wipe", "{}"), "before the model": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, _, keyFile := keyed(t)
			var h *host.Host
			asked := scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
				_ = os.Remove(keyFile)
				rig.Eventually(t, "the removal is seen", func() bool { return len(h.Failures()) == 1 })
				return next, nil
			})
			opts.Models = func(*revision.Model) (model.Model, error) { return asked, nil }
			h = serve(t, opts)
			turn := ask(t, h, "s")
			rig.Equal(t, "requests", len(asked.Requests()), 1)
			rig.Contains(t, turn.Ended().Message, keyIsGone)
			for _, entry := range turn.Entries {
				if entry.Result != nil {
					rig.Equal(t, "the call", entry.Result.Status, transcript.StatusCanceled)
				}
			}
		})
	}
}

// project updates a Secret's volume as the kubelet does.
func project(t *testing.T, volume string, version int) {
	folder := func(version int) string { return fmt.Sprint("..v", version) }
	rig.Must(t, os.Mkdir(filepath.Join(volume, folder(version)), 0o700))
	write(t, filepath.Join(volume, folder(version), "key"), fmt.Sprint("the-key-", version))
	rig.Must(t, os.Symlink(folder(version), filepath.Join(volume, "..data_tmp")))
	rig.Must(t, os.Rename(filepath.Join(volume, "..data_tmp"), filepath.Join(volume, "..data")))
	rig.Must(t, os.RemoveAll(filepath.Join(volume, folder(version-1))))
}

func TestAKubeletsRotationRefusesNoMessage(t *testing.T) {
	for name, prompt := range map[string]string{"sound manifests": "Be kind.", "a broken prompt": "{{ .Nme"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, text, keyFile := keyed(t)
			opts.Models = sayKey
			project(t, filepath.Dir(keyFile), 0)
			rig.Must(t, os.Remove(keyFile))
			rig.Must(t, os.Symlink("..data/key", keyFile))
			h := serve(t, opts)
			write(t, opts.Manifests[0], strings.Replace(text, "Be brief.", prompt, 1))
			for version := 1; version <= 3; version++ {
				project(t, filepath.Dir(keyFile), version)
				rig.Eventually(t, "the new key is used", func() bool {
					key := usedKey(t, h)
					rig.Contains(t, key, "the-key-")
					return key == fmt.Sprint("the-key-", version)
				})
			}
		})
	}
}

func approve(t *testing.T, h *host.Host, session string, waiting *transcript.Turn) error {
	_, err := send(t, h, session, runtime.Input{Decisions: []transcript.Decision{{ID: waiting.Asked().Requests[0].ID, Approved: true}}})
	return err
}

func TestApprovalRulesCountInAnEditThatDoesNotCompile(t *testing.T) {
	const separate, plain = `bridle/separate-approver: "true"`, "metadata: {name: helper}"
	annotated := func(rule string) string { return "metadata: {name: helper, annotations: {" + rule + "}}" }
	for name, c := range map[string]struct {
		edits []string
		want  error
	}{
		"a typo in the prompt": {[]string{plain, annotated(separate), "Be brief.", "{{ .Nme"}, runtime.ErrOwnApproval},
		"an unknown field":     {[]string{plain, annotated(separate), "{name: s, kind", "{requiresApproval: [wipe], name: s, kind"}, runtime.ErrOwnApproval},
		"broken YAML":          {[]string{plain, annotated(separate), "type: Declarative", "type: [Declarative"}, runtime.ErrOwnApproval},
		"a misspelled rule":    {[]string{plain, annotated(`bridle/separate-aprover: "true"`)}, runtime.ErrOwnApproval},
		"a wrong value":        {[]string{plain, annotated(`bridle/separate-approver: "yes"`)}, runtime.ErrOwnApproval},
		"a rule that is off":   {[]string{plain, annotated(`bridle/separate-approver: "false"`), "Be brief.", "{{ .Nme"}, nil},
		"a comment":            {[]string{plain, plain + " # " + separate, "type: Declarative", "type: [Declarative"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, text := withTool(t, "wiped")
			text = strings.Replace(text, "kind: RemoteMCPServer}", "kind: RemoteMCPServer, requireApproval: [wipe]}", 1)
			write(t, opts.Manifests[0], text)
			old := serve(t, opts)
			awaitServedLog(t, opts.Store, old.Agent(helper).Digest)
			before := ask(t, old, "before")
			write(t, opts.Manifests[0], strings.NewReplacer(c.edits...).Replace(text))
			rig.Eventually(t, "the edit is seen", func() bool { return len(old.Failures()) == 1 })

			rig.ErrorIs(t, approve(t, old, "before", before), c.want)
			fresh := serve(t, opts)
			waiting := ask(t, fresh, "after")
			rig.Equal(t, "the request says so", waiting.Asked().Requests[0].SeparateApprover, c.want != nil)
			rig.ErrorIs(t, approve(t, fresh, "after", waiting), c.want)
		})
	}
}

func TestATimeoutCountsInAnEditThatDoesNotCompile(t *testing.T) {
	t.Parallel()
	opts, text := withTool(t, "wiped")
	text = strings.Replace(text, "kind: RemoteMCPServer}", "kind: RemoteMCPServer, requireApproval: [wipe]}", 1)
	write(t, opts.Manifests[0], text)
	opts.Store = snapshot.Dir(t.TempDir())
	h := serve(t, opts)
	task := ask(t, h, "s").Started().TaskID
	write(t, opts.Manifests[0], strings.NewReplacer("{name: helper}", "{name: helper, annotations: {bridle/approval-timeout: 1ms}}", "Be brief.", "{{ .Nme").Replace(text))
	rig.Eventually(t, "the wait expires", func() bool {
		turn := rig.Value(h.Session(runtime.Ref{Agent: helper, ID: "s"}).Task(t.Context(), task))
		return strings.Contains(turn.Answer(), "nobody approved it in time")
	})
}

func TestASubagentsRuleStaysItsOwnInABrokenEdit(t *testing.T) {
	t.Parallel()
	opts, text := withTool(t, "wiped")
	text = strings.Replace(text, "kind: RemoteMCPServer}}", "kind: RemoteMCPServer, requireApproval: [wipe]}}, {type: Agent, agent: {name: child}}", 1) + `---
{apiVersion: kagent.dev/v1alpha2, kind: Agent, metadata: {name: child, annotations: {bridle/separate-approver: "true"}},
 spec: {type: Declarative, declarative: {modelConfig: local, systemMessage: Hi.}}}
`
	write(t, opts.Manifests[0], text)
	h := start(t, opts)
	rig.Contains(t, watch(t, h)(opts.Manifests[0], strings.Replace(text, "Be brief.", "{{ .Nme", 1)), "agent.yaml:")
	rig.Must(t, approve(t, h, "s", ask(t, h, "s")))
}

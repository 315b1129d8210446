package host_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

func TestAPastedCredentialIsNotStored(t *testing.T) {
	t.Parallel()
	const modelKey = "the-key-of-the-model"
	const pasted = "try " + annsToken + ", " + operatorToken + " or " + modelKey
	opts, dir := withUsers(t), t.TempDir()
	text := string(rig.Value(os.ReadFile(opts.Manifests[0])))
	write(t, opts.Manifests[0], strings.Replace(text, "provider: Ollama", "provider: Ollama, apiKeySecret: llm, apiKeySecretKey: key", 1))
	opts.Store, opts.Env = snapshot.Dir(dir), revision.MapEnv(map[string]string{"BRIDLE_SECRET_LLM_KEY": modelKey})
	h := serve(t, opts)
	wantNone := func(after string) {
		rig.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			stored, _ := os.ReadFile(path)
			for _, credential := range []string{annsToken, operatorToken, modelKey} {
				if strings.Contains(string(stored), credential) {
					t.Fatalf("after %s, %s holds %s", after, path, credential)
				}
			}
			return nil
		}))
	}
	parts := []transcript.Part{{Text: pasted}, {Data: transcript.JSON(fmt.Sprintf("[%q]", pasted))}, {Name: pasted, Bytes: []byte(pasted)}}
	waiting := rig.Value(send(t, h, "s", runtime.Input{Parts: parts}))
	wantNone("a message")
	stored := waiting.Started().Parts
	rig.Equal(t, "the text", stored[0].Text, "try [redacted], [redacted] or [redacted]")
	rig.Equal(t, "the file", string(stored[2].Bytes), stored[0].Text)
	rig.Equal(t, "the caller's parts", parts[0].Text, pasted)

	reject := func(waiting *transcript.Turn) []transcript.Decision {
		return []transcript.Decision{{ID: waiting.Asked().Requests[0].ID, Reason: pasted}}
	}
	answer := runtime.Input{MessageID: "no", Parts: parts, Decisions: reject(waiting)}
	rig.Value(send(t, h, "s", answer))
	rig.Value(send(t, h, "s", answer))
	wantNone("a rejection")

	first := alert(t, h, "", pasted)
	waiting = awaitRest(t, h, first)
	held := alert(t, h, "", pasted+" again")
	wantNone("a post and a held one")
	rig.Equal(t, "the task of a repeated post", alert(t, h, "", pasted+" again"), held)

	ref, _, _ := h.FindTask(t.Context(), first)
	for range 2 {
		rig.Must(t, h.Session(ref).Decide(t.Context(), h.Agent(helper), first, "bob", reject(waiting)))
	}
	awaitRest(t, h, held)
	wantNone("an approver's rejection")

	recalled := &transcript.Turn{Entries: []*transcript.Entry{{Started: &transcript.Started{TaskID: "t", Parts: parts}}, {Reply: &transcript.Reply{Text: pasted}}}}
	rig.Must(t, h.Session(runtime.Ref{Agent: helper}).Import(t.Context(), h.Agent(helper), []*transcript.Turn{recalled}))
	wantNone("an import")
}

func TestAResendIsKnownWhateverIsRedactedThen(t *testing.T) {
	t.Parallel()
	opts, _ := withTool(t, "wiped")
	other := start(t, opts)
	opts.Serving.Token = operatorToken
	knowing := start(t, opts)
	in := runtime.Input{MessageID: "m", Parts: transcript.Text("try " + operatorToken)}
	task := rig.Value(send(t, knowing, "redacted", in)).Started().TaskID
	rig.Equal(t, "on the same host", rig.Value(send(t, knowing, "redacted", in)).Started().TaskID, task)
	rig.Equal(t, "once the token is gone", rig.Value(send(t, other, "redacted", in)).Started().TaskID, task)

	task = rig.Value(send(t, other, "plain", in)).Started().TaskID
	rig.Equal(t, "once it is a token", rig.Value(send(t, knowing, "plain", in)).Started().TaskID, task)

	in.Parts = transcript.Text("try again " + operatorToken)
	rig.Equal(t, "another text", rig.Value(send(t, knowing, "redacted", in)).Started().Parts[0].Text, "try again [redacted]")
}

func TestAMessageKeepsAddressesAndNamesFromSecrets(t *testing.T) {
	t.Parallel()
	headers := []struct {
		name, value string
		stays       bool
	}{
		{"X-Cluster", "prod-eu-west-1-main", true},
		{"X-Grafana-URL", "https://grafana.corp.example", true},
		{"X-Scope-OrgID", "platform-engineering", true},
		{"X-Pass", "correct-horse-battery", false},
		{"X-User", "9f86d081884c7d659a2feaa0c55ad015", false},
		{"X-Database-URL", "postgres://app:hunter22@db/app", false},
		{"X-Cache-URL", "app:hunter23@tcp(db)/app", false},
	}
	opts, text := withTool(t, "wiped")
	var from []string
	env := map[string]string{}
	for i, header := range headers {
		from = append(from, fmt.Sprintf("{name: %s, valueFrom: {type: Secret, name: s, key: k%d}}", header.name, i))
		env[fmt.Sprint("BRIDLE_SECRET_S_K", i)] = header.value
	}
	opts.Env = revision.MapEnv(env)
	write(t, opts.Manifests[0], strings.Replace(text, "description: d,", "description: d, headersFrom: ["+strings.Join(from, ", ")+"],", 1)+`---
{apiVersion: kagent.dev/v1alpha2, kind: Agent, metadata: {name: other}, spec: {type: Declarative, declarative: {modelConfig: local, systemMessage: Hi.}}}
`)
	h := start(t, opts)
	rig.Equal(t, "agents", len(h.Agents()), 2)
	for _, agent := range h.Agents() {
		for _, header := range headers {
			rig.Equal(t, agent.Name+" keeps "+header.name, h.RedactMessage(t.Context(), agent, header.value) == header.value, header.stays)
		}
	}
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	agentID    = "bench/bench"
	manyTokens = 1000
)

// withNamedToken gives the process a file of tokens, and calls it with the last.
func withNamedToken(p *process, cmd *exec.Cmd) (transport, error) {
	var tokens []byte
	var token string
	for i := range manyTokens {
		token = fmt.Sprintf("token-%026d", i)
		tokens = fmt.Appendf(tokens, "- {user: user-%d, token: %s}\n", i, token)
	}
	file := filepath.Join(cmd.Dir, "tokens.yaml")
	cmd.Args = append(cmd.Args, "--tokens", file)
	return jsonRPC{client: p.client, url: rootURL, token: token}, os.WriteFile(file, tokens, 0o600)
}

// A chatClient streams from /v1/chat/completions, and sends the whole chat each time.
type chatClient struct{ client *http.Client }

func (c chatClient) send(ctx context.Context, session string, s script) (reply, error) {
	request := []byte(`{"model":"` + agentID + `","stream":true,"messages":[`)
	for _, text := range s.history {
		switch {
		case strings.Contains(text, "question~"):
			request = fmt.Appendf(request, `{"role":"user","content":"%s"},`, text)
		case strings.HasPrefix(text, "answer~"):
			request = fmt.Appendf(request, `{"role":"assistant","content":"%s"},`, text)
		}
	}
	request = fmt.Appendf(request, `{"role":"user","content":"%s"}]}`, s.question())
	var stream bytes.Buffer
	_, err := post(ctx, c.client, rootURL+"v1/chat/completions", http.Header{"X-Chat-Id": {session}}, bytes.NewReader(request), &stream)
	return func() ([]a2a.Event, error) {
		var answer strings.Builder
		var state transcript.State
		for line := range strings.Lines(stream.String()) {
			choice := gjson.Get(strings.TrimPrefix(line, "data:"), "choices.0")
			answer.WriteString(choice.Get("delta.content").Str)
			if choice.Get("finish_reason").Str == "stop" {
				state = transcript.Completed
			}
		}
		return outcome(string(state), answer.String())
	}, err
}

// A hookClient posts to /hooks. Its clock stops when the post is accepted, and its reply waits for the turn's end.
type hookClient struct {
	client *http.Client
	// lifetime is the process's.
	lifetime context.Context
}

func (h hookClient) send(ctx context.Context, session string, s script) (reply, error) {
	var accepted bytes.Buffer
	body := `{"groupKey":"` + session + `","text":"` + s.question() + `"}`
	_, err := post(ctx, h.client, rootURL+"hooks/"+agentID, nil, strings.NewReader(body), &accepted)
	return func() ([]a2a.Event, error) {
		task := new(a2a.Task)
		err := json.Unmarshal(accepted.Bytes(), task)
		if err == nil {
			task, err = h.await(task.ID)
		}
		return []a2a.Event{task}, err
	}, err
}

func (h hookClient) await(id a2a.TaskID) (*a2a.Task, error) {
	ctx, cancel := context.WithTimeout(h.lifetime, turnTimeout)
	defer cancel()
	tasks := a2aclient.NewJSONRPCTransport(rootURL, h.client)
	for {
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
		task, err := tasks.GetTask(ctx, nil, &a2a.GetTaskRequest{ID: id, HistoryLength: new(0)})
		if err != nil || task.Status.State.Terminal() {
			return task, err
		}
	}
}

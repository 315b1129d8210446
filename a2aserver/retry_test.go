package a2aserver_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

// serveOver serves the world's agent on the real chat adapter, whose server gives the responses in order.
func (w *world) serveOver(responses ...modeltest.Response) *server {
	w.config.Model.BaseURL = modeltest.Serve(w.t, responses...).URL
	rt := runtime.New(w.store, &runtime.Options{Models: func(config *revision.Model) (model.Model, error) {
		return providers.New(config, &model.Options{Backoff: time.Millisecond})
	}})
	listener := rig.Value(net.Listen("tcp", "127.0.0.1:0"))
	addr := listener.Addr().String()
	s := &server{Server: rig.Value(a2aserver.New(rt, a2aserver.Only(w.agent("my-agent")), &a2aserver.Options{})), t: w.t, addr: addr, url: "http://" + addr}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()
	w.t.Cleanup(func() {
		cancel()
		rig.Check(<-served)
		rt.Close()
	})
	return s
}

func TestAClientThatPrintsEveryEventSeesNoTextTwice(t *testing.T) {
	t.Parallel()
	const call = `{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"echo","arguments":"{}"}}]}}]}`
	says := func(text string, more ...string) modeltest.Response {
		return modeltest.Events(append([]string{`{"choices":[{"delta":{"content":` + modeltest.Quote(text) + `}}]}`}, more...)...)
	}
	cut, whole := says("Half "), says("Half and half.", "[DONE]")
	cases := []struct {
		responses []modeltest.Response
		printed   string
	}{
		{[]modeltest.Response{cut, cut, whole}, "Half and half."},
		{[]modeltest.Response{says("Other "), whole}, "Other Half and half."},
		{[]modeltest.Response{says("\n", "[DONE]"), whole}, "\nHalf and half."},
		{[]modeltest.Response{says("Let me see.", call, "[DONE]"), whole}, "Let me see.Half and half."},
		{[]modeltest.Response{says("Let me "), says("Let me see.", call, "[DONE]"), whole}, "Let me see.Half and half."},
	}
	var responses []modeltest.Response
	for _, c := range cases {
		responses = append(responses, c.responses...)
	}
	s := newWorld(t).serveOver(slices.Repeat(responses, len(dialects))...)
	for dialect := range dialects {
		client := s.dial(dialect, "")
		for _, c := range cases {
			var printed strings.Builder
			task := fold(client.stream(text("", "go")), func(e a2a.Event) {
				printed.WriteString(chunkText(e))
				if update, ok := e.(*a2a.TaskStatusUpdateEvent); ok && update.Status.Message != nil {
					printed.WriteString(update.Status.Message.Parts[0].Text())
				}
			})
			rig.Equal(t, dialect+" printed", printed.String(), c.printed)
			wantAnswer(t, task, "Half and half.")
			wantAnswer(t, rig.Value(client.get(task.ID)), "Half and half.")
		}
	}
}

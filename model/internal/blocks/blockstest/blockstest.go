// Package blockstest shortens the tests of the cloud adapters.
package blockstest

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/adapt"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Peer is a model and the double of its provider.
type Peer struct {
	*modeltest.Server
	Model model.Model
	t     *testing.T
}

// Start serves the responses, or else "ok", to a model whose config has a key and has passed through change.
func Start(t *testing.T, adapter modeltest.Adapter, change func(*revision.Model), responses ...modeltest.Response) *Peer {
	t.Helper()
	if len(responses) == 0 {
		responses = append(responses, OK(adapter))
	}
	p := &Peer{Server: modeltest.Serve(t, responses...), t: t}
	cfg := adapter.Config(p.URL)
	cfg.APIKey = "key"
	if change != nil {
		change(cfg)
	}
	var err error
	p.Model, err = adapt.New(cfg, nil, adapter.New)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// OK returns a whole reply that says "ok".
func OK(adapter modeltest.Adapter) modeltest.Response {
	return adapter.Render(modeltest.Answer{Text: []string{"ok"}}, false)
}

// Try sends a request, which says "hello" if it has no messages.
func (p *Peer) Try(request model.Request) (*transcript.Reply, error) {
	if request.Messages == nil {
		request.Messages = []*model.Message{modeltest.User("hello")}
	}
	return p.Model.Generate(p.t.Context(), &request, func(model.Delta) {})
}

// Ask is Try for a request that must succeed.
func (p *Peer) Ask(request model.Request) *transcript.Reply {
	p.t.Helper()
	reply, err := p.Try(request)
	if err != nil {
		p.t.Fatal(err)
	}
	return reply
}

// Sent asks, and returns what the provider got.
func (p *Peer) Sent(request model.Request) modeltest.Received {
	p.t.Helper()
	p.Ask(request)
	return p.Last()
}

// After returns "go", a reply, and a result of the given parts for each of its calls.
func After(reply *transcript.Reply, parts ...transcript.Part) []*model.Message {
	return append([]*model.Message{modeltest.User("go")}, modeltest.Step(reply, parts...)...)
}

// Calls returns a reply that calls get_pod once for each id.
func Calls(ids ...string) *transcript.Reply {
	reply := &transcript.Reply{}
	for _, id := range ids {
		reply.Calls = append(reply.Calls, transcript.Call{ID: id, Name: "get_pod", Arguments: `{"name":"web"}`})
	}
	return reply
}

// Schema is the input schema of get_pod.
const Schema = `{"type":"object","properties":{"name":{"type":"string"}}}`

// Tools returns get_pod.
func Tools() *model.Tools {
	return &model.Tools{Specs: []*transcript.ToolSpec{{Name: "get_pod", Description: "Gets a pod.", Schema: transcript.JSON(Schema)}}}
}

// PDF returns a file that starts as a PDF does.
func PDF() transcript.Part { return transcript.Part{Bytes: []byte("%PDF-1.7"), Name: "a.v2.pdf"} }

// SameJSON checks that two texts are the same JSON value.
func SameJSON(t *testing.T, got, want string) {
	t.Helper()
	var a, b any
	if json.Unmarshal([]byte(got), &a) != nil || json.Unmarshal([]byte(want), &b) != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("\ngot  %s\nwant %s", got, want)
	}
}

// Fails checks that err names a cause.
func Fails(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

// Fuzz is modeltest.Fuzz for a reader that fills in a draft.
func Fuzz(f *testing.F, adapter modeltest.Adapter, read func(io.Reader, *blocks.Draft) error) {
	modeltest.Fuzz(f, adapter, func(body io.Reader) (*transcript.Reply, error) {
		m := blocks.Model[struct{}]{Exchange: func(_ context.Context, _ *model.Request, _ []blocks.Turn[struct{}], draft *blocks.Draft) error {
			return read(body, draft)
		}}
		return m.Generate(context.Background(), &model.Request{}, nil)
	})
}

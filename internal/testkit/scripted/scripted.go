// Package scripted is a model whose replies are written in Go. It stands in for a trained model in tests
// and in the demo, both in process and as an OpenAI-compatible server.
package scripted

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Script answers one request. It may be called concurrently, and may block until ctx is done.
//
// A *model.ProviderError, model.ErrContextOverflow or model.ErrRejected is served with a fitting status.
// Given both a reply and an error, the model streams the reply's text and then breaks off.
type Script func(ctx context.Context, request *Request) (*transcript.Reply, error)

// A Model is a model.Model, a model.Embedder and an http.Handler.
type Model struct {
	// Forget stops the recording of requests, for long runs. Set it before the first request.
	Forget bool

	script Script
	calls  atomic.Int64

	mu       sync.Mutex
	requests []*Request
}

// New returns a model that follows script.
func New(script Script) *Model { return &Model{script: script} }

// Replies returns a model that gives the replies in order, and after them an error that is not retried.
func Replies(replies ...*transcript.Reply) *Model {
	var asked atomic.Int64
	return New(func(context.Context, *Request) (*transcript.Reply, error) {
		n := int(asked.Add(1))
		if n > len(replies) {
			message := fmt.Sprintf("the script has %d replies, and this is request %d", len(replies), n)
			return nil, &model.ProviderError{Status: http.StatusNotImplemented, Message: message}
		}
		return replies[n-1], nil
	})
}

// Say returns a reply of text.
func Say(text string) *transcript.Reply { return &transcript.Reply{Text: text} }

// Call returns a reply that calls a tool, and then one more for each further pair of name and arguments.
// The calls have no ids in process; the server gives them some.
func Call(name, arguments string, more ...string) *transcript.Reply {
	reply := &transcript.Reply{Calls: []transcript.Call{{Name: name, Arguments: arguments}}}
	for pair := range slices.Chunk(more, 2) {
		reply.Calls = append(reply.Calls, transcript.Call{Name: pair[0], Arguments: pair[1]})
	}
	return reply
}

// Requests returns the requests so far, oldest first. Requests for embeddings are not among them.
func (m *Model) Requests() []*Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Generate runs the script. It streams word by word if the request asks for a stream.
func (m *Model) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	recorded := &Request{Request: *request}
	recorded.Messages = slices.Clone(request.Messages)
	reply, err := m.answer(ctx, recorded)
	if reply != nil && request.Stream {
		for _, delta := range deltas(reply) {
			stream(delta)
		}
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// answer returns a copy of the script's reply, which the caller may change.
func (m *Model) answer(ctx context.Context, request *Request) (*transcript.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !m.Forget {
		m.mu.Lock()
		m.requests = append(m.requests, request)
		m.mu.Unlock()
	}
	written, err := m.script(ctx, request)
	if written == nil && err != nil {
		return nil, err
	}
	reply := *cmp.Or(written, &transcript.Reply{})
	reply.Calls = slices.Clone(reply.Calls)
	reply.Model = cmp.Or(reply.Model, "scripted")
	return &reply, err
}

func deltas(reply *transcript.Reply) []model.Delta {
	var pieces []model.Delta
	if reply.Reasoning != "" {
		pieces = append(pieces, model.Delta{Reasoning: reply.Reasoning})
	}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		if word != "" {
			pieces = append(pieces, model.Delta{Text: word})
		}
	}
	return pieces
}

// Embed returns unit vectors that count words, so texts that share words are near each other.
// Zero dimensions means 768.
func (m *Model) Embed(_ context.Context, texts []string, dimensions int, _ string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vector := make([]float32, cmp.Or(max(dimensions, 0), 768))
		words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		for _, word := range words {
			hash := fnv.New32a()
			hash.Write([]byte(word))
			vector[int(hash.Sum32()>>1)%len(vector)]++
		}
		var squares float64
		for _, x := range vector {
			squares += float64(x * x)
		}
		for j := range vector {
			vector[j] /= float32(math.Sqrt(max(squares, 1)))
		}
		vectors[i] = vector
	}
	return vectors, nil
}

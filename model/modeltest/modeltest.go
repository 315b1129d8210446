// Package modeltest is the contract that every model adapter keeps, as a suite of tests, and a server of
// canned responses for an adapter's own tests.
package modeltest

import (
	"bytes"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// An Adapter tells the suite how to make a model, and how its provider answers.
type Adapter struct {
	// Config returns a config for a provider at url. The suite sets its APIKey.
	Config func(url string) *revision.Model
	// New returns a model that makes a single attempt.
	New func(*revision.Model, *model.Options) (model.Model, error)
	// Render returns the provider's response that carries an answer: one frame for each event of a stream.
	Render func(answer Answer, stream bool) Response
	// Overflow is the provider's response to a request that is too long.
	Overflow Response
	// StreamError is a frame with which the provider says, in mid-stream, that it is "overloaded".
	StreamError []byte
	// History and System are the gjson paths, in a request, of the list of messages and of the system prompt's text.
	History, System string
	// Middleware, if set, wraps the provider's handler, such as to serve a token endpoint beside it.
	Middleware func(http.Handler) http.Handler

	// Unsigned says that the format has no signatures, so that reasoning is sent back as text.
	Unsigned bool
	// NoPDF says that the format cannot carry a PDF, so that the model gets a note.
	NoPDF bool
	// NoUsageDetails says that the format counts neither cached nor reasoning tokens apart.
	NoUsageDetails bool
	// NoReasoningUsage says that only the count of reasoning tokens is missing.
	NoReasoningUsage bool
	// CacheWrites says that Render counts the tokens written to a cache.
	CacheWrites bool
	// NoKey says that the provider's credential is not Model.APIKey.
	NoKey bool
}

// An Answer is what a provider has to say, in no format yet.
type Answer struct {
	// Text is the pieces in which a stream sends the text.
	Text []string
	// Signature is base64 that belongs to Reasoning. An answer that has them also has calls.
	Reasoning, Signature string
	// Calls have arguments that are compact JSON objects.
	Calls []transcript.Call
	// Finish is empty or transcript.FinishLength.
	Finish transcript.Finish
	Usage  transcript.Usage
}

// Run checks an adapter against the contract.
func Run(t *testing.T, adapter Adapter) {
	for _, c := range slices.Concat(replyCases(), requestCases(), failureCases(), accessCases()) {
		t.Run(c.name, func(t *testing.T) { c.run(&trial{T: t, Adapter: adapter}) })
		if c.streamed {
			t.Run(c.name+" streamed", func(t *testing.T) { c.run(&trial{T: t, Adapter: adapter, stream: true}) })
		}
	}
}

type contractCase struct {
	name     string
	streamed bool // the case runs with a stream as well as without
	run      func(*trial)
}

const testKey = "key-of-the-operator"

func (a Adapter) config(url string) *revision.Model {
	cfg := a.Config(url)
	if !a.NoKey {
		cfg.APIKey = testKey + "\n" // as in a Secret made with echo
	}
	return cfg
}

// A trial is one run of a case.
type trial struct {
	*testing.T
	Adapter
	stream bool
	secure bool
	// configure changes the config, once the server is there.
	configure func(*revision.Model)
	opts      model.Options

	server *Server
	model  model.Model
	deltas []model.Delta
}

// serve starts a provider that gives the responses, and makes a model for it.
func (t *trial) serve(responses ...Response) {
	t.Helper()
	t.server = newServer(t, t.Middleware, t.secure, responses)
	cfg := t.config(t.server.URL)
	if t.configure != nil {
		t.configure(cfg)
	}
	t.opts.Backoff = time.Microsecond
	var err error
	t.model, err = t.New(cfg, &t.opts)
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) render(answer Answer) Response { return t.Render(answer, t.stream) }

func (t *trial) fine() Response { return t.render(Answer{Text: []string{"All ", "is ", "well."}}) }

func (t *trial) try(request model.Request) (*transcript.Reply, error) {
	request.Stream, t.deltas = t.stream, nil
	if request.Messages == nil {
		request.Messages = []*model.Message{User("hello")}
	}
	return t.model.Generate(t.Context(), &request, func(delta model.Delta) { t.deltas = append(t.deltas, delta) })
}

func (t *trial) ask(request model.Request) *transcript.Reply {
	t.Helper()
	reply, err := t.try(request)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// sent asks, and returns the request that the provider got.
func (t *trial) sent(request model.Request) Received {
	t.Helper()
	if t.server == nil {
		t.serve(t.fine())
	}
	t.ask(request)
	return t.server.Last()
}

func (t *trial) streamed() (whole model.Delta) {
	for _, delta := range t.deltas {
		whole.Text += delta.Text
		whole.Reasoning += delta.Reasoning
	}
	return whole
}

// User returns a user's message of text.
func User(text string) *model.Message { return &model.Message{User: transcript.Text(text)} }

// Step returns a reply, and after it a result of the given parts for each of its calls.
func Step(reply *transcript.Reply, parts ...transcript.Part) []*model.Message {
	messages := []*model.Message{{Reply: reply}}
	for _, call := range reply.Calls {
		result := &transcript.Result{CallID: call.ID, Name: call.Name, Status: transcript.StatusOK, Parts: parts}
		messages = append(messages, &model.Message{Result: result})
	}
	return messages
}

// PNG returns a file that starts as a PNG does, and is told apart by its tag.
func PNG(tag string) transcript.Part {
	return transcript.Part{Bytes: append([]byte("\x89PNG\r\n\x1a\n"), bytes.Repeat([]byte(tag), 3)...), MediaType: "image/png"}
}

// Package ollama speaks Ollama's native API. Unlike Ollama's OpenAI routes, it can set the size of the
// context and forbid trimming the prompt. Its models make no retries: see providers.New.
package ollama

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// New returns a model on /api/chat. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	s, err := newServer(cfg, opts)
	if err != nil {
		return nil, err
	}
	return model.KeepToolsCallable(s, true), nil
}

// NewEmbedder returns an embedder on /api/embed. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	return newServer(cfg, opts)
}

// A server is one model on one Ollama server.
type server struct {
	cfg       *revision.Model
	endpoint  *wire.Endpoint
	settings  settings
	described atomic.Pointer[description]
	system    wire.Latest
}

func newServer(cfg *revision.Model, opts *model.Options) (*server, error) {
	endpoint, err := wire.NewEndpoint(cfg, opts, wire.BearerKey(cfg), address(cfg), "/api/chat", "/api", "/v1")
	if err != nil {
		return nil, err
	}
	return &server{cfg: cfg, endpoint: endpoint, settings: settingsOf(cfg)}, nil
}

func address(cfg *revision.Model) string {
	signedIn := cfg.APIKey != "" || cfg.APIKeyPassthrough
	switch {
	case cfg.BaseURL != "" && !strings.Contains(cfg.BaseURL, "://"):
		return "http://" + cfg.BaseURL // as in OLLAMA_HOST
	case signedIn && isCloudModel(cfg.Model):
		return cmp.Or(cfg.BaseURL, "https://ollama.com")
	}
	return cmp.Or(cfg.BaseURL, "http://localhost:11434")
}

func (s *server) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	head, err := wire.Open(s.sized(ctx, request.CallerToken))
	if err != nil {
		return nil, err
	}
	answer, err := s.endpoint.Post(ctx, request.CallerToken, "/api/chat", s.body(head, request))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	if !request.Stream {
		stream = nil
	}
	reply, err := read(answer, stream)
	if err != nil {
		return nil, err
	}
	reply.Model = cmp.Or(reply.Model, s.cfg.Model)
	if reply.Finish == transcript.FinishLength && s.windowFilled(ctx, request.CallerToken, reply.Usage) {
		reply.Finish = transcript.FinishWindowFull
	}
	return reply, nil
}

func (s *server) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	body := wire.Marshal(struct {
		settings
		Input      []string `json:"input"`
		Dimensions int      `json:"dimensions,omitzero"`
	}{s.settings, texts, dimensions})
	answer, err := s.endpoint.Post(ctx, callerToken, "/api/embed", wire.Body{body})
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	body, err = io.ReadAll(answer)
	if err != nil {
		return nil, err
	}
	var response struct {
		Embeddings [][]float32 `json:"embeddings"`
	}
	err = wire.Decode(body, &response)
	return response.Embeddings, err
}

package model_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestFramingIsNotContent(t *testing.T) {
	for body, want := range map[string]error{
		strings.Repeat("x", 17<<20):                           model.ErrReplyTooLarge,
		strings.Repeat(strings.Repeat("x", 511)+"\n", 34<<10): nil,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		defer server.Close()
		response, err := model.NewHTTPClient(&revision.Model{}, nil).Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// A runaway streams 20 MiB in small pieces.
type runaway struct{}

func (runaway) Generate(ctx context.Context, _ *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	piece := strings.Repeat("x", 512)
	for i := 0; i < 40<<10 && ctx.Err() == nil; i++ {
		stream(model.Delta{Text: piece})
	}
	return &transcript.Reply{}, ctx.Err()
}

func TestStreamedTextHasALimit(t *testing.T) {
	if _, err := model.WithRetries(runaway{}, nil).Generate(t.Context(), &model.Request{}, nil); !errors.Is(err, model.ErrReplyTooLarge) {
		t.Errorf("got %v", err)
	}
}

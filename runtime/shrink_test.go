package runtime_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

type modelFunc func(context.Context, *model.Request, func(model.Delta)) (*transcript.Reply, error)

func (f modelFunc) Generate(ctx context.Context, r *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	return f(ctx, r, stream)
}

// longHistory returns a world whose session holds about 12 KB.
func longHistory(t *testing.T, compaction *revision.Compaction) *world {
	w := newWorld(t, scripted.New(echoPrompt))
	w.config.ContextConfig = &revision.ContextConfig{Compaction: compaction}
	w.complete(w.session(), "first "+strings.Repeat("y", 6000))
	return w
}

// refusing answers requests past a window with an error, and the summariser with a text.
func refusing(window int, refusal error, summary string) *scripted.Model {
	return scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		switch {
		case len(r.Text()) > window:
			return nil, refusal
		case r.System == "":
			return scripted.Say(summary), nil
		}
		return echoPrompt(ctx, r)
	})
}

func TestShrinkingComesToAnEnd(t *testing.T) {
	call := scripted.Call("dump", "{}")
	call.Calls[0].ID = strings.Repeat("signature", 1000) // an excerpt's mark repeats it
	attempts := 0
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		attempts++
		switch {
		case attempts == 1:
			return call, nil
		case attempts > 100:
			return nil, errors.New("asked without end")
		}
		return nil, model.ErrContextOverflow
	}), testmcp.Fixed("dump", strings.Repeat("x", 100_000)))
	w.fail(w.session(), "go", transcript.ReasonRejected, "context")
}

func TestAnOverflowInUnknownWordsCostsNoTurn(t *testing.T) {
	w := longHistory(t, nil)
	w.model = refusing(5000, model.ErrRejected, "THE GIST")
	w.complete(w.session(), "second")
	w.complete(w.session(), "third")
	contains(t, w.lastRequest().Text(), "THE GIST")
}

func TestAProviderThatRefusesEverythingCostsNoHistory(t *testing.T) {
	for name, compaction := range map[string]*revision.Compaction{"no settings": nil, "by interval": {Interval: 1}} {
		t.Run(name, func(t *testing.T) {
			w := longHistory(t, compaction)
			w.model = refusing(0, model.ErrRejected, "")
			for range 3 {
				w.fail(w.session(), "refused", transcript.ReasonRejected)
			}
			w.model = scripted.New(echoPrompt)
			w.complete(w.session(), "again")
			contains(t, w.model.Requests()[0].Text(), "re: first")
		})
	}
}

func TestAnOverflowOutlivesAUselessSummarizer(t *testing.T) {
	t.Run("it gives no text", func(t *testing.T) {
		w := longHistory(t, nil)
		w.model = refusing(5000, model.ErrContextOverflow, "")
		w.complete(w.session(), "second")
		w.complete(w.session(), "third")
		contains(t, w.lastRequest().Text(), "could not be summarised")
	})
	t.Run("it does not exist", func(t *testing.T) {
		w := longHistory(t, &revision.Compaction{Interval: 100, SummarizerModel: &revision.Model{Type: revision.Ollama, Model: "gone"}})
		w.model = refusing(5000, model.ErrContextOverflow, "THE GIST")
		w.opts.Models = func(config *revision.Model) (model.Model, error) {
			if config.Model == "gone" {
				return nil, errors.New("no such model")
			}
			return w.model, nil
		}
		w.complete(w.session(), "second")
		w.complete(w.session(), "third")
		contains(t, w.lastRequest().Text(), "THE GIST")
	})
}

// llama.cpp reports a full context when it gets there, in the middle of the answer.
func TestAnOverflowInMidStreamShowsNoTextTwice(t *testing.T) {
	w := longHistory(t, nil)
	full := true
	w.opts.Models = func(*revision.Model) (model.Model, error) {
		return modelFunc(func(_ context.Context, _ *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
			stream(model.Delta{Text: "Half"})
			if full {
				full = false
				return nil, model.ErrContextOverflow
			}
			return scripted.Say("Half and more"), nil
		}), nil
	}
	var shown strings.Builder
	for event, err := range w.session().Turn(t.Context(), w.revision(), say("second")) {
		equal(t, err, nil)
		if event.Delta != nil {
			shown.WriteString(event.Delta.Text)
		}
	}
	equal(t, shown.String(), "Half")
}

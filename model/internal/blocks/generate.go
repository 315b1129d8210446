package blocks

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Model is a model.Model made of a dialect and an exchange with the provider.
type Model[B any] struct {
	Dialect[B]
	Name string
	// Schema returns the request's output schema in the form that the provider enforces, or nil if there is none.
	Schema func(*model.Request) transcript.JSON
	// Exchange sends one request, whose history is turns, and fills in the draft. Its System and Output are ready to send.
	Exchange func(ctx context.Context, request *model.Request, turns []Turn[B], draft *Draft) error
}

// HasTools reports whether a request offers any tool.
func HasTools(request *model.Request) bool {
	return request.Tools != nil && len(request.Tools.Specs) > 0
}

// Tools returns the tools in one provider's form, which is made once under key and shared.
func Tools[T any](tools *model.Tools, key string, encode func(*transcript.ToolSpec) T) []T {
	if tools == nil {
		return nil
	}
	return model.Encoded(tools, key, func() []T {
		list := make([]T, len(tools.Specs))
		for i, spec := range tools.Specs {
			list[i] = encode(spec)
		}
		return list
	})
}

// Generate implements model.Model.
func (m *Model[B]) Generate(ctx context.Context, asked *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	request, signedFrom := new(*asked), m.lastRestart(asked.Messages)
	if asked.Output != nil {
		if schema := m.Schema(asked); schema != nil {
			request.Output = schema
		} else {
			wire.MoveSchemaToPrompt(request)
		}
	}
	restart := asked.Quirks.NoOldReasoning
	if restart {
		signedFrom = len(asked.Messages)
	}
	if !asked.Stream {
		stream = func(model.Delta) {}
	}
	draft := &Draft{Model: m.Name, stream: stream, byPlace: map[place]*Piece{}}
	err := m.Exchange(ctx, request, m.turns(asked, signedFrom), draft)
	switch {
	case draft.Done && (err == nil || errors.Is(err, model.ErrCutShort) || errors.Is(err, model.ErrTimeout)):
		return draft.reply(m.Format, restart), nil // a connection lost after the end costs only the usage
	case err == nil:
		return nil, fmt.Errorf("%w: it has no stop reason", model.ErrCutShort)
	}
	return nil, err
}

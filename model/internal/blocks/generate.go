package blocks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Model is a model.Model made of a dialect and an exchange with the provider.
//
// It asks again in another form after two refusals that would otherwise end a session for good:
// of old thinking, and of the output schema.
type Model[B any] struct {
	Dialect[B]
	Name string
	// Schema returns the request's output schema in the form that the provider enforces, or nil if there is none.
	Schema func(*model.Request) transcript.JSON
	// Exchange sends one request, whose history is turns, and fills in the draft. Its System and Output are ready to send.
	Exchange func(ctx context.Context, request *model.Request, turns []Turn[B], draft *Draft) error

	refusedSchema atomic.Pointer[string]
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
	if refused := m.refusedSchema.Load(); refused != nil && *refused == string(asked.Output) {
		request.Output = nil
	} else if asked.Output != nil {
		request.Output = m.Schema(asked)
	}
	if !asked.Stream {
		stream = func(model.Delta) {}
	}
	for restart := false; ; {
		if asked.Output != nil && request.Output == nil {
			request.System = strings.TrimLeft(asked.System+"\n\n"+schemaInstruction+string(asked.Output), "\n")
		}
		draft := &Draft{Model: m.Name, stream: stream, byPlace: map[place]*Piece{}}
		err := m.Exchange(ctx, request, m.turns(asked.Messages, signedFrom), draft)
		switch {
		case draft.Done && (err == nil || errors.Is(err, model.ErrCutShort) || errors.Is(err, model.ErrTimeout)):
			return draft.reply(m.Format, restart), nil // a connection lost after the end costs only the usage
		case err == nil:
			return nil, fmt.Errorf("%w: it has no stop reason", model.ErrCutShort)
		case len(draft.pieces) > 0:
			return nil, err
		case refusesThinking(err) && slices.ContainsFunc(asked.Messages[signedFrom:], m.isSigned):
			signedFrom, restart = len(asked.Messages), true
		case request.Output != nil && refusesSchema(err):
			request.Output = nil
			m.refusedSchema.Store(new(string(asked.Output)))
		default:
			return nil, err
		}
	}
}

const schemaInstruction = "Give your final answer as one JSON object, with no code fence and no other text. It must match this JSON Schema:\n"

func (m *Model[B]) isSigned(message *model.Message) bool { return m.encode(message).signed }

// A signature is bound to the model and, for Claude, to the system prompt, tools and messages before it.
// Compaction, a new tool or a fallback model therefore makes it invalid.
func refusesThinking(err error) bool {
	return refuses(err, "signature", "`thinking`", "reasoningcontent", "reasoning content")
}

func refusesSchema(err error) bool {
	return refuses(err, "output_config", "outputconfig", "output format", "output_format", "structured output", "structured_output",
		"compiled grammar", "schema is too complex", // Claude
		"response mime type", "response_json_schema", "responsejsonschema", "response_schema", "json mode", "too many states") // Gemini
}

func refuses(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*model.ProviderError](err)
	if !ok || failure.Status != http.StatusBadRequest {
		return false
	}
	message := strings.ToLower(failure.Message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

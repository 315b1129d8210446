package toolbridge

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/runtime/transcript"
)

// Text returns a successful outcome.
func Text(text string) Outcome {
	return Outcome{Result: transcript.Result{Status: transcript.StatusOK, Parts: transcript.Text(text)}}
}

// Errorf returns a failed outcome, whose text the model reads.
func Errorf(format string, args ...any) Outcome {
	return Outcome{Result: transcript.Result{Status: transcript.StatusError, Parts: transcript.Text(fmt.Sprintf(format, args...))}}
}

// NewTool returns a tool whose arguments are decoded into an A. The model reads an error that run returns.
func NewTool[A any](name, description, schema string, run func(context.Context, *Turn, A) (Outcome, error)) *Tool {
	return &Tool{
		Spec: &transcript.ToolSpec{Name: name, Description: description, Schema: transcript.JSON(schema)},
		Run: func(ctx context.Context, call *Call) Outcome {
			var arguments A
			if err := json.Unmarshal(call.Arguments, &arguments, jsontext.AllowInvalidUTF8(true)); err != nil {
				return Errorf("%s: invalid arguments: %v", name, err)
			}
			outcome, err := run(ctx, call.Turn, arguments)
			if err != nil {
				return Errorf("%s: %v", name, err)
			}
			return outcome
		},
	}
}

// JSON returns a successful outcome that holds value.
func JSON(value any) (Outcome, error) {
	data, err := encode(value)
	if err != nil {
		return Outcome{}, err
	}
	return structured(data), nil
}

func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func structured(data transcript.JSON) Outcome {
	outcome := Text(string(data))
	outcome.Result.Structured = data
	return outcome
}

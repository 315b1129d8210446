package toolbridge

import (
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

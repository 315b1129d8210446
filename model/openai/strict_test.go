package openai_test

import (
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestStrictOutput(t *testing.T) {
	const open, closed = `{"type":"object"}`, `{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`
	for _, c := range []struct {
		setting      *bool
		schema, want string
	}{{nil, open, ""}, {nil, closed, "true"}, {new(true), open, "true"}, {new(false), closed, "false"}} {
		m, server := serve(t, revision.Model{StrictOutput: c.setting}, fine)
		ask(t, m, model.Request{Output: transcript.JSON(c.schema)})
		if got := server.Last().Get("response_format.json_schema.strict").Raw; got != c.want {
			t.Errorf("%s: strict is %q, want %q", c.schema, got, c.want)
		}
	}
}

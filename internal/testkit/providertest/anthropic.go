package providertest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
)

// Anthropic renders an answer as the Messages API does.
func Anthropic(answer modeltest.Answer, stream bool) modeltest.Response {
	q, u, reason := modeltest.Quote, answer.Usage, "end_turn"
	if answer.Finish == transcript.FinishLength {
		reason = "max_tokens"
	}
	written := u.CacheWrite
	input := fmt.Sprintf(`"input_tokens":%d,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d`, u.Input-u.CachedInput-written, written, u.CachedInput)
	output := fmt.Sprintf(`"output_tokens":%d,"output_tokens_details":{"thinking_tokens":%d}`, u.Output, u.Reasoning)
	var whole []string
	data := []string{`{"type":"message_start","message":{"type":"message","model":"claude-1","content":[],"stop_reason":null,"usage":{` + input + `,"output_tokens":1}}}`, `{"type":"ping"}`}
	add := func(block, start string, deltas ...string) {
		data = append(data, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, len(whole), start))
		for _, delta := range deltas {
			data = append(data, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, len(whole), delta))
		}
		data, whole = append(data, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, len(whole))), append(whole, block)
	}
	if answer.Reasoning != "" {
		thinking, signature := `"thinking":`+q(answer.Reasoning), `"signature":`+q(answer.Signature)
		add(`{"type":"thinking",`+thinking+","+signature+"}", `{"type":"thinking","thinking":"","signature":""}`,
			`{"type":"thinking_delta",`+thinking+"}", `{"type":"signature_delta",`+signature+"}")
	}
	if answer.Text != nil {
		var deltas []string
		for _, piece := range answer.Text {
			deltas = append(deltas, `{"type":"text_delta","text":`+q(piece)+"}")
		}
		add(`{"type":"text","text":`+q(strings.Join(answer.Text, ""))+"}", `{"type":"text","text":""}`, deltas...)
	}
	for _, call := range answer.Calls {
		open := fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":`, call.ID, call.Name)
		add(open+call.Arguments+"}", open+"{}}",
			`{"type":"input_json_delta","partial_json":"{"}`, `{"type":"input_json_delta","partial_json":`+q(call.Arguments[1:])+"}")
		reason = "tool_use"
	}
	if !stream {
		return modeltest.JSON(http.StatusOK, fmt.Sprintf(`{"type":"message","model":"claude-1","content":[%s],"stop_reason":%q,"usage":{%s,%s}}`,
			strings.Join(whole, ","), reason, input, output))
	}
	return AnthropicEvents(append(data, `{"type":"message_delta","delta":{"stop_reason":`+q(reason)+`},"usage":{"input_tokens":null,`+output+"}}", `{"type":"message_stop"}`)...)
}

// AnthropicEvents returns a stream in which each event is named after its type.
func AnthropicEvents(data ...string) modeltest.Response {
	response := modeltest.Events(data...)
	for i, frame := range response.Frames {
		response.Frames[i] = append([]byte("event: "+gjson.Get(data[i], "type").Str+"\n"), frame...)
	}
	return response
}

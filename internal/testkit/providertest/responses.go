package providertest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
)

// Responses renders an answer as OpenAI's Responses API does.
func Responses(answer modeltest.Answer, stream bool) modeltest.Response {
	q, response := modeltest.Quote, modeltest.Events()
	emit := func(kind, members string) { response.Frames = append(response.Frames, ResponsesEvent(kind, members)) }
	var output []string
	add := func(item string) {
		output = append(output, item)
		emit("response.output_item.done", `"item":`+item)
	}
	emit("response.created", `"response":{"id":"resp_1","status":"in_progress","output":[]}`)
	if answer.Reasoning != "" {
		emit("response.reasoning_summary_text.delta", `"delta":`+q(answer.Reasoning))
		add(fmt.Sprintf(`{"id":"rs_1","type":"reasoning","summary":[{"type":"summary_text","text":%q}],"encrypted_content":%q}`, answer.Reasoning, answer.Signature))
	}
	for _, piece := range answer.Text {
		emit("response.output_text.delta", `"item_id":"msg_1","output_index":0,"content_index":0,"delta":`+q(piece))
	}
	if len(answer.Text) > 0 {
		add(`{"id":"msg_1","type":"message","role":"assistant","content":[{"type":"output_text","annotations":[],"text":` + q(strings.Join(answer.Text, "")) + `}]}`)
	}
	for _, call := range answer.Calls {
		emit("response.function_call_arguments.delta", `"delta":`+q(call.Arguments))
		add(fmt.Sprintf(`{"id":"fc_1","type":"function_call","status":"completed","call_id":%q,"name":%q,"arguments":%s}`, call.ID, call.Name, q(call.Arguments)))
	}
	status, details, u := "completed", "null", answer.Usage
	if answer.Finish == transcript.FinishLength {
		status, details = "incomplete", `{"reason":"max_output_tokens"}`
	}
	final := fmt.Sprintf(`{"id":"resp_1","object":"response","model":"m-2025","status":%q,"error":null,"incomplete_details":%s,"output":[%s],"usage":{"input_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d}}}`,
		status, details, strings.Join(output, ","), u.Input, u.CachedInput, u.Output, u.Reasoning)
	if !stream {
		return modeltest.JSON(http.StatusOK, final)
	}
	emit("response."+status, `"response":`+final)
	return response
}

// ResponsesEvent returns one event of a stream.
func ResponsesEvent(kind, members string) []byte {
	return fmt.Appendf(nil, "event: %s\ndata: {\"type\":%q,\"sequence_number\":1,%s}\n\n", kind, kind, members)
}

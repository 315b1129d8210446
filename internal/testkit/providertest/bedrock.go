package providertest

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/smithy-go/eventstream"

	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
)

// Bedrock renders an answer as the Converse API does.
func Bedrock(answer modeltest.Answer, streamed bool) modeltest.Response {
	q, u, reason := modeltest.Quote, answer.Usage, "end_turn"
	if answer.Finish == transcript.FinishLength {
		reason = "max_tokens"
	}
	var whole []string
	frames := [][]byte{BedrockFrame("event", "messageStart", `{"p":"abcd","role":"assistant"}`)}
	event := func(name, members string) {
		frames = append(frames, BedrockFrame("event", name, fmt.Sprintf(`{"contentBlockIndex":%d,%s}`, len(whole), members)))
	}
	add := func(block string, deltas ...string) {
		for _, delta := range deltas {
			event("contentBlockDelta", `"delta":`+delta)
		}
		event("contentBlockStop", `"p":"abc"`)
		whole = append(whole, block)
	}
	if answer.Reasoning != "" {
		text, signature := `"text":`+q(answer.Reasoning), `"signature":`+q(answer.Signature)
		add(`{"reasoningContent":{"reasoningText":{`+text+","+signature+"}}}", `{"reasoningContent":{`+text+"}}", `{"reasoningContent":{`+signature+"}}")
	}
	if answer.Text != nil {
		var deltas []string
		for _, piece := range answer.Text {
			deltas = append(deltas, `{"text":`+q(piece)+"}")
		}
		add(`{"text":`+q(strings.Join(answer.Text, ""))+"}", deltas...)
	}
	for _, call := range answer.Calls {
		open := fmt.Sprintf(`{"toolUse":{"toolUseId":%q,"name":%q`, call.ID, call.Name)
		event("contentBlockStart", `"start":`+open+"}}")
		add(open+`,"input":`+call.Arguments+"}}", `{"toolUse":{"input":"{"}}`, `{"toolUse":{"input":`+q(call.Arguments[1:])+"}}")
		reason = "tool_use"
	}
	written := u.CacheWrite
	usage := fmt.Sprintf(`"usage":{"inputTokens":%d,"cacheWriteInputTokens":%d,"cacheReadInputTokens":%d,"outputTokens":%d,"totalTokens":%d}`,
		u.Input-u.CachedInput-written, written, u.CachedInput, u.Output, u.Total())
	if !streamed {
		return modeltest.JSON(http.StatusOK, fmt.Sprintf(`{"output":{"message":{"role":"assistant","content":[%s]}},"stopReason":%q,%s}`, strings.Join(whole, ","), reason, usage))
	}
	return BedrockStream(append(frames, BedrockFrame("event", "messageStop", `{"stopReason":`+q(reason)+"}"), BedrockFrame("event", "metadata", "{"+usage+"}"))...)
}

// BedrockFrame returns one message of an event stream.
func BedrockFrame(kind, name, payload string) []byte {
	message := eventstream.Message{Payload: []byte(payload)}
	message.Headers.Set(":message-type", eventstream.StringValue(kind))
	message.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
	message.Headers.Set(":content-type", eventstream.StringValue("application/json"))
	var encoded bytes.Buffer
	if err := eventstream.NewEncoder().Encode(&encoded, message); err != nil {
		panic(err)
	}
	return encoded.Bytes()
}

// BedrockStream returns an event stream.
func BedrockStream(frames ...[]byte) modeltest.Response {
	return modeltest.Response{Header: http.Header{"Content-Type": {"application/vnd.amazon.eventstream"}}, Frames: frames}
}

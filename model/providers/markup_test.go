package providers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// chatStream sends pieces that are already the content of JSON strings.
func chatStream(pieces ...string) modeltest.Response {
	var events []string
	for _, piece := range pieces {
		events = append(events, `{"choices":[{"delta":{"content":"`+piece+`"}}]}`)
	}
	return modeltest.Events(append(events, "[DONE]")...)
}

func inPieces(text string, size int) modeltest.Response {
	var pieces []string
	for piece := range slices.Chunk([]rune(text), size) {
		quoted := modeltest.Quote(string(piece))
		pieces = append(pieces, quoted[1:len(quoted)-1])
	}
	return chatStream(pieces...)
}

func TestThinkTagsBecomeReasoning(t *testing.T) {
	for text, want := range map[string]model.Delta{
		"<think>musing</think>Seven pods.":    {Text: "Seven pods.", Reasoning: "musing"},
		"\n<think>a < b </t</think>\n\nSeven": {Text: "Seven", Reasoning: "a < b </t"},
		"<think>never ends</th":               {Reasoning: "never ends</th"},
		"Qwen writes <think>x</think> first.": {Text: "Qwen writes <think>x</think> first."},
		"<thin":                               {Text: "<thin"},
	} {
		for _, size := range []int{1, 3, 100} {
			e := serveModel(t, revision.Model{}, inPieces(text, size))
			reply := e.ask(model.Request{Stream: true, Tools: bt.Tools()})
			rig.Equal(t, "the reply", model.Delta{Text: reply.Text, Reasoning: reply.Reasoning}, want)
			rig.Equal(t, "the stream", e.streamed, want)
		}
	}
	reply := serveModel(t, revision.Model{}, chatReply("musing\n</think>\n\nSeven.")).ask(model.Request{})
	rig.Equal(t, "after a prefilled tag", reply.Text, "Seven.")
}

const printedCall = `{"name": "get_pod", "arguments": {"name": "web"}}`

func TestAPrintedCallIsNeverTheAnswer(t *testing.T) {
	for _, text := range []string{
		printedCall, "[" + printedCall + "]", "```json\n" + printedCall + "\n```", "<tool_call>\n" + printedCall + "\n</tool_call>",
		"<think>hm</think>\n<tool_call>" + printedCall, `{"type":"function","function":` + printedCall + "}", `{"name":"get_pod","parameters":{}}`,
		"<function=get_pod>\n<parameter=name>web</parameter>\n</function>\n</tool_call>", `[TOOL_CALLS]get_pod[ARGS]{"name":"web"}`,
		"<|tool_call_start|>[get_pod(name='web')]<|tool_call_end|>", "[get_pod(name='web')]", "<tools>\n" + printedCall + "\n</tools>",
		"```tool_code\nprint(default_api.get_pod(name='web'))\n```", `<|channel|>commentary to=functions.get_pod <|constrain|>json<|message|>{"name":"web"}`,
	} {
		e := serveModel(t, revision.Model{}, inPieces(text, 2), inPieces("ok", 1), inPieces(text, 5))
		request := model.Request{Stream: true, Tools: bt.Tools()}
		rig.Equal(t, "the answer", e.ask(request).Text, "ok")
		rig.Equal(t, "the stream", e.streamed.Text, "ok")
		rig.Contains(t, e.Last().Body, "nothing ran")
		_, err := e.try(request)
		rig.ErrorIs(t, err, model.ErrPrintedCall)
		rig.Equal(t, "the stream", e.streamed.Text, "")
		rig.Equal(t, "requests", len(e.Requests()), 4)
	}
}

func TestAnAnswerAboutACallIsAnAnswer(t *testing.T) {
	for _, text := range []string{
		"Call it like this: " + printedCall, printedCall + " is how it is called.", "<tool_call> is the tag that Qwen uses, as in <tool_call>",
		`{"name":"web","arguments":{"x":1}}`, `{"name":"get_pod","description":"d","parameters":{}}`, "```go\nx := 1\n```", "[", strings.Repeat(" ", 300) + "a",
		"[len(pods)]", "[get_pod(name)] is how it is called.", "[docs](a)", "<tools><tool>get_pod</tool></tools>",
	} {
		e := serveModel(t, revision.Model{}, inPieces(text, 2))
		rig.Equal(t, "the answer", e.ask(model.Request{Stream: true, Tools: bt.Tools()}).Text, text)
		rig.Equal(t, "the stream", e.streamed.Text, text)
	}
	structured := model.Request{Tools: bt.Tools(), Output: transcript.JSON(`{"type":"object"}`)}
	rig.Equal(t, "structured output", serveModel(t, revision.Model{}, chatReply(printedCall)).ask(structured).Text, printedCall)
}

func TestACharacterSplitBetweenChunksStaysWhole(t *testing.T) {
	for _, pieces := range [][]string{{`a\ud83d`, `\ude00b`}, {`a\uD83D`, "", `\uDE00b`}, {"a\xf0\x9f", "\x98", "\x80b"}, {`a\ud83d\ude00`, "b"}} {
		e := serveModel(t, revision.Model{}, chatStream(pieces...))
		rig.Equal(t, "the answer", e.ask(model.Request{Stream: true}).Text, "a😀b")
		rig.Equal(t, "the stream", e.streamed.Text, "a😀b")
	}
	rig.Equal(t, "an escaped backslash", serveModel(t, revision.Model{}, chatStream(`\\ud83d`, "b")).ask(model.Request{}).Text, `\ud83db`)
	const delta = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"`
	claude := providertest.AnthropicEvents(delta+`\ud83d"}}`, delta+`\ude00"}}`, `{"type":"message_stop"}`)
	rig.Equal(t, "Claude's", serveModel(t, revision.Model{Type: revision.Anthropic}, claude).ask(model.Request{Stream: true}).Text, "😀")
	frame := func(text string) []byte {
		return providertest.BedrockFrame("event", "contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"`+text+`"},"p":"abc"}`)
	}
	bedrock := providertest.BedrockStream(frame(`a\ud83d`), frame(`\ude00`), providertest.BedrockFrame("event", "messageStop", `{"stopReason":"end_turn"}`))
	rig.Equal(t, "Bedrock's", serveModel(t, revision.Model{Type: revision.Bedrock}, bedrock).ask(model.Request{Stream: true}).Text, "a😀")
}

// Ollama answers a call whose JSON is broken with nothing but the count of its tokens.
func TestACallThatTheServerDroppedIsAskedForAgain(t *testing.T) {
	nothing := func(usage string) modeltest.Response {
		return modeltest.Events(`{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{`+usage+`}}`, "[DONE]")
	}
	dropped, request := nothing(`"completion_tokens":34`), model.Request{Stream: true, Tools: bt.Tools()}
	e := serveModel(t, revision.Model{}, dropped, inPieces("ok", 1), dropped)
	rig.Equal(t, "the answer", e.ask(request).Text, "ok")
	rig.Contains(t, e.Last().Body, "could not be parsed")
	_, err := e.try(request)
	rig.ErrorIs(t, err, model.ErrDroppedCall)
	rig.Equal(t, "requests", len(e.Requests()), 4)

	for _, usage := range []string{`"completion_tokens":3`, `"completion_tokens":34,"completion_tokens_details":{"reasoning_tokens":32}`} {
		e = serveModel(t, revision.Model{}, nothing(usage))
		e.ask(request)
		rig.Equal(t, "requests for a reply that is only empty", len(e.Requests()), 1)
	}
}

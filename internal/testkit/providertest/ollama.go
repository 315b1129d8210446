package providertest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
)

// Ollama renders an answer as Ollama's chat API does.
func Ollama(answer modeltest.Answer, stream bool) modeltest.Response {
	response := modeltest.Response{Header: http.Header{"Content-Type": {"application/x-ndjson"}}}
	line := func(text, thinking string, calls []transcript.Call, end string) {
		var list []string
		for _, call := range calls {
			list = append(list, fmt.Sprintf(`{"function":{"name":%q,"arguments":%s}}`, call.Name, call.Arguments))
		}
		response.Frames = append(response.Frames, fmt.Appendf(nil,
			`{"model":"m","created_at":"2026-01-01T00:00:00Z","message":{"role":"assistant","content":%s,"thinking":%q,"tool_calls":[%s]},%s}`+"\n",
			modeltest.Quote(text), thinking, strings.Join(list, ","), end))
	}
	reason := "stop"
	if answer.Finish == transcript.FinishLength {
		reason = "length"
	}
	done := fmt.Sprintf(`"done":true,"done_reason":%q,"prompt_eval_count":%d,"eval_count":%d`, reason, answer.Usage.Input, answer.Usage.Output)
	if !stream {
		line(strings.Join(answer.Text, ""), answer.Reasoning, answer.Calls, done)
		return response
	}
	const more = `"done":false`
	line("", answer.Reasoning, nil, more)
	for _, piece := range answer.Text {
		line(piece, "", nil, more)
	}
	for i := range answer.Calls {
		line("", "", answer.Calls[i:i+1], more)
	}
	line("", "", nil, done)
	return response
}

// OllamaShow returns the middleware that describes every model with the given answer to /api/show.
func OllamaShow(answer string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("/", next)
		mux.Handle("/api/show", modeltest.JSON(http.StatusOK, answer))
		return mux
	}
}

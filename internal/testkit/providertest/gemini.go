package providertest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
)

// Gemini renders an answer as generateContent does.
func Gemini(answer modeltest.Answer, stream bool) modeltest.Response {
	q, u, reason := modeltest.Quote, answer.Usage, "STOP"
	if answer.Finish == transcript.FinishLength {
		reason = "MAX_TOKENS"
	}
	var parts, chunks []string
	if answer.Reasoning != "" {
		parts = append(parts, `{"thought":true,"text":`+q(answer.Reasoning)+"}")
	}
	for _, piece := range answer.Text {
		parts = append(parts, `{"text":`+q(piece)+"}")
	}
	for i, call := range answer.Calls {
		part := fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}`, call.Name, call.Arguments)
		if i == 0 && answer.Signature != "" {
			part += `,"thoughtSignature":` + q(answer.Signature)
		}
		parts = append(parts, part+"}")
	}
	last := func(parts string) string {
		return fmt.Sprintf(`{"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":%d,`+
			`"promptTokensDetails":[{"modality":"TEXT","tokenCount":1}]},%s`,
			u.Input, u.CachedInput, u.Output-u.Reasoning, u.Reasoning, GeminiCandidate(parts, `,"finishReason":`+q(reason))[1:])
	}
	if !stream {
		return modeltest.JSON(http.StatusOK, last(strings.Join(parts, ",")))
	}
	for _, part := range parts {
		chunks = append(chunks, GeminiCandidate(part, ""))
	}
	return modeltest.Events(append(chunks, last(`{"text":""}`))...)
}

// GeminiCandidate returns a response with the given parts, and further members of its candidate.
func GeminiCandidate(parts, rest string) string {
	return `{"candidates":[{"content":{"role":"model","parts":[` + parts + "]}" + rest + `}],"modelVersion":"gemini-1"}`
}

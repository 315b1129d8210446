package providertest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
)

// SAP renders an answer as SAP AI Core's orchestration service does.
func SAP(answer modeltest.Answer, stream bool) modeltest.Response {
	q, u, reason := modeltest.Quote, answer.Usage, "stop"
	if answer.Finish == transcript.FinishLength {
		reason = "length"
	}
	wrap := func(choice, usage string) string {
		return `{"request_id":"r","intermediate_results":{},"final_result":{"model":"m-1","choices":[{"index":0,` + choice + "}]" + usage + "}}"
	}
	var events, calls []string
	delta := func(members string) { events = append(events, wrap(`"finish_reason":"","delta":{`+members+"}", "")) }
	delta(`"role":"","content":""`)
	whole := `"content":` + q(strings.Join(answer.Text, ""))
	if answer.Reasoning != "" {
		whole += `,"reasoning_content":[{"content":` + q(answer.Reasoning) + `,"signature":` + q(answer.Signature) + "}]"
		delta(`"reasoning_content":[{"signature":"","content":` + q(answer.Reasoning) + "}]")
		delta(`"reasoning_content":[{"content":"","signature":` + q(answer.Signature) + "}]")
	}
	for _, piece := range answer.Text {
		delta(`"content":` + q(piece))
	}
	for i, call := range answer.Calls {
		calls = append(calls, fmt.Sprintf(`{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}`, i, call.ID, call.Name, q(call.Arguments)))
		delta(`"tool_calls":[` + calls[i] + "]")
	}
	usage := fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},`+
		`"completion_tokens_details":{"reasoning_tokens":%d}}`, u.Input, u.Output, u.CachedInput, u.Reasoning)
	finish := `"finish_reason":` + q(reason)
	if !stream {
		return modeltest.JSON(http.StatusOK, wrap(finish+`,"message":{`+whole+`,"tool_calls":[`+strings.Join(calls, ",")+"]}", usage))
	}
	return modeltest.Events(append(events, wrap(finish+`,"delta":{"content":""}`, usage), "[DONE]")...)
}

// SAPDeployments lists one deployment, on the same server, and leaves other requests to next.
func SAPDeployments(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/lm/deployments" {
			next.ServeHTTP(w, r)
			return
		}
		scheme := "http://"
		if r.TLS != nil {
			scheme = "https://"
		}
		fmt.Fprintf(w, `{"count":1,"resources":[{"scenarioId":"orchestration","status":"RUNNING","deploymentUrl":"%s/d"}]}`, scheme+r.Host)
	})
}

package sap_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/sap"
	"github.com/bridle/bridle/runtime/revision"
)

const template = "config.modules.prompt_templating.prompt.template"

func adapter() modeltest.Adapter {
	return modeltest.Adapter{
		Config: func(url string) *revision.Model {
			return &revision.Model{Type: revision.SAPAICore, Model: "m", BaseURL: url}
		},
		New: sap.New, Render: providertest.SAP, Middleware: providertest.SAPDeployments,
		Overflow: modeltest.JSON(http.StatusBadRequest,
			`{"error":{"request_id":"r","code":400,"location":"LLM Module","message":"400 - LLM Module: This model's maximum context length is 128000 tokens."}}`),
		StreamError: []byte(`data: {"error":[{"request_id":"r","code":503,"location":"LLM Module","message":"Overloaded"}]}` + "\n\n"),
		History:     "messages_history", System: "messages_history.0.content",
	}
}

func TestContract(t *testing.T) {
	a := adapter()
	a.Middleware = func(next http.Handler) http.Handler { return providertest.SAPDeployments(templated(next)) }
	modeltest.Run(t, a)
}

func BenchmarkGenerate(b *testing.B) { modeltest.Benchmark(b, adapter()) }

func FuzzStream(f *testing.F) { modeltest.Fuzz(f, adapter(), sap.Read) }

// templated appends the template to the history, as the service does, so that the suite sees what the model would.
func templated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if json.Valid(body) {
			body, _ = sjson.SetRawBytes(body, "messages_history.-1", []byte(gjson.GetBytes(body, template+".0").Raw))
			body, _ = sjson.DeleteBytes(body, template)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

package adk_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/adk/v2/model/gemini"
	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/adk"
	"github.com/bridle/bridle/runtime/transcript"
)

// geminiAt returns ADK's own Gemini model, talking to a handler on loopback.
func geminiAt(t *testing.T, handler http.HandlerFunc) model.Model {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config := &genai.ClientConfig{APIKey: "test", Backend: genai.BackendGeminiAPI, HTTPOptions: genai.HTTPOptions{BaseURL: server.URL}}
	return adk.Model(must(gemini.NewModel(t.Context(), "flash", config)))
}

func TestAStreamedReplyAndItsSignatureGoBack(t *testing.T) {
	bodies := make(chan string, 2)
	llm := geminiAt(t, func(w http.ResponseWriter, r *http.Request) {
		bodies <- string(must(io.ReadAll(r.Body)))
		for _, chunk := range []string{
			`{"candidates":[{"content":{"role":"model","parts":[{"text":"Let me "}]}}]}`,
			`{"candidates":[{"content":{"role":"model","parts":[{"text":"look."}]}}]}`,
			`{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"get","args":{"n":1}},"thoughtSignature":"c2ln"}]},` +
				`"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3,"thoughtsTokenCount":2}}`,
		} {
			fmt.Fprintf(w, "data: %s\n\n", chunk)
		}
	})
	request := &model.Request{
		System: "Be brief.", Stream: true, Messages: []*model.Message{{User: transcript.Text("Hello")}},
		Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "get", Schema: []byte(`{"type":"object"}`)}}},
	}
	var streamed string
	reply := must(llm.Generate(t.Context(), request, func(delta model.Delta) { streamed += delta.Text }))
	if streamed != "Let me look." || reply.Text != streamed || len(reply.Calls) != 1 || reply.Calls[0].Arguments != `{"n":1}` || reply.Usage.Total() != 12 {
		t.Fatalf("streamed %q of %+v", streamed, reply)
	}
	<-bodies
	result := &transcript.Result{Name: "get", Status: transcript.StatusError, Parts: transcript.Text("gone")}
	request.Messages = append(request.Messages, &model.Message{Reply: reply}, &model.Message{Result: result})
	must(llm.Generate(t.Context(), request, func(model.Delta) {}))
	body := <-bodies
	for _, want := range []string{`"thoughtSignature":"c2ln"`, `"error":"gone"`, "Be brief.", "Let me look.", `"parametersJsonSchema"`} {
		if !strings.Contains(body, want) {
			t.Errorf("%s is missing from %s", want, body)
		}
	}
}

func TestAFullContextIsRecognised(t *testing.T) {
	llm := geminiAt(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}`, http.StatusBadRequest)
	})
	_, err := llm.Generate(t.Context(), &model.Request{Messages: []*model.Message{{User: transcript.Text("Hello")}}}, func(model.Delta) {})
	if !errors.Is(err, model.ErrContextOverflow) {
		t.Errorf("got %v", err)
	}
}

package responses_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/adapt"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/responses"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var fine = providertest.Responses(modeltest.Answer{Text: []string{"ok"}}, false)

// serve returns a function that asks a model on Azure, whose server gives the answers.
func serve(t *testing.T, answers ...modeltest.Response) (func(model.Request) (*transcript.Reply, error), *modeltest.Server) {
	t.Helper()
	server := modeltest.Serve(t, answers...)
	m, err := adapt.New(&revision.Model{
		Type: revision.AzureOpenAI, APIFormat: "responses", Endpoint: server.URL, Deployment: "d", APIVersion: "2024-10-21", APIKey: "k",
		Temperature: new(0.0), MaxTokens: 99, ReasoningEffort: "low",
	}, nil, responses.New)
	if err != nil {
		t.Fatal(err)
	}
	return func(request model.Request) (*transcript.Reply, error) {
		return m.Generate(t.Context(), &request, func(model.Delta) {})
	}, server
}

func TestRequest(t *testing.T) {
	ask, server := serve(t, fine)
	if _, err := ask(model.Request{System: "s", Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "f"}}}}); err != nil {
		t.Fatal(err)
	}
	const want = `{"model":"d","store":false,"temperature":0,"max_output_tokens":99,"reasoning":{"effort":"low"},"tools":[{"type":"function","strict":false,` +
		`"name":"f","description":"","parameters":{"type":"object","properties":{}}}],"instructions":"s","include":["reasoning.encrypted_content"],"input":[]}`
	if got := server.Last(); got.Body != want || got.URL.String() != "/openai/v1/responses" || got.Header.Get("Api-Key") != "k" {
		t.Errorf("sent %v", got)
	}
}

func TestOnlySelfContainedItemsGoBack(t *testing.T) {
	stream := modeltest.Response{Frames: [][]byte{
		providertest.ResponsesEvent("response.output_item.done", `"item":{"type":"reasoning","id":"rs_unstored","summary":[]}`),
		providertest.ResponsesEvent("response.output_item.done", `"item":{"type":"reasoning","id":"rs_2","status":"completed","encrypted_content":"e"}`),
		providertest.ResponsesEvent("response.output_item.done", `"item":{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"so"}]}`),
		providertest.ResponsesEvent("response.completed", `"response":{"status":"completed","output":[]}`), // as some gateways end it
	}}
	ask, server := serve(t, stream, fine)
	reply, err := ask(model.Request{})
	if err == nil {
		_, err = ask(model.Request{Messages: modeltest.Step(reply)})
	}
	const want = `[{"type":"reasoning","id":"rs_2","summary":[],"encrypted_content":"e"},` +
		`{"type":"message","role":"assistant","phase":"commentary","content":[{"type":"output_text","annotations":[],"text":"so"}]}]`
	if got := server.Last().Get("input").Raw; err != nil || got != want {
		t.Errorf("got %v; sent %s", err, got)
	}
}

func TestUnreadableReasoningDoesNotBreakTheSession(t *testing.T) {
	thinking := providertest.Responses(modeltest.Answer{Text: []string{"so"}, Reasoning: "hm", Signature: "sealed"}, false)
	ask, server := serve(t, thinking,
		modeltest.JSON(http.StatusBadRequest, `{"error":{"message":"The encrypted content could not be verified.","code":"invalid_encrypted_content"}}`), fine)
	reply, err := ask(model.Request{})
	if err == nil {
		_, err = ask(model.Request{Messages: modeltest.Step(reply)})
	}
	if sent := server.Requests(); err != nil || sent[1].Count("sealed") != 1 || sent[2].Count("sealed") != 0 {
		t.Errorf("got %v; sent %v", err, sent)
	}
}

func TestAModelWithoutEncryptedReasoning(t *testing.T) {
	ask, server := serve(t, modeltest.JSON(http.StatusBadRequest, `{"error":{"message":"Encrypted content is not supported with this model."}}`), fine)
	if _, err := ask(model.Request{}); err != nil || server.Last().Get("include").Exists() {
		t.Errorf("got %v; sent %v", err, server.Last())
	}
}

func TestAFailedResponseKeepsItsClass(t *testing.T) {
	ask, _ := serve(t, modeltest.Response{Frames: [][]byte{
		providertest.ResponsesEvent("response.failed", `"response":{"status":"failed","error":{"code":"context_length_exceeded","message":"Too long."}}`),
	}})
	if _, err := ask(model.Request{}); !errors.Is(err, model.ErrContextOverflow) {
		t.Errorf("got %v", err)
	}
}

func TestStrictOutput(t *testing.T) {
	server := modeltest.Serve(t, fine)
	m, err := responses.New(&revision.Model{Type: revision.OpenAI, Model: "m", BaseURL: server.URL, StrictOutput: new(true)}, nil)
	if err == nil {
		_, err = m.Generate(t.Context(), &model.Request{Output: transcript.JSON(`{"type":"object"}`)}, func(model.Delta) {})
	}
	if err != nil || !server.Last().Get("text.format.strict").Bool() {
		t.Errorf("got %v after %v", err, server.Requests())
	}
}

package gemini_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// The adapter encodes the conversation itself, and must send what Google's client sends when it is given the whole.
func reference(t *testing.T, cfg *revision.Model) *genai.Models {
	config := &genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: "key", HTTPClient: &http.Client{}, HTTPOptions: genai.HTTPOptions{BaseURL: cfg.BaseURL}}
	config.HTTPOptions.APIVersion = "v1beta"
	if cfg.Type == revision.GeminiVertex {
		config.HTTPOptions.APIVersion = "v1beta1"
		config.Backend, config.APIKey, config.Project, config.Location = genai.BackendVertexAI, "", cfg.Project, cfg.Location
	}
	client, err := genai.NewClient(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return client.Models
}

func sameAsReference(t *testing.T, server *modeltest.Server) {
	t.Helper()
	ours, theirs := server.Requests()[0], server.Last()
	if len(server.Requests()) != 2 || ours.URL.String() != theirs.URL.String() || ours.Header.Get("X-Goog-Api-Key") != theirs.Header.Get("X-Goog-Api-Key") {
		t.Errorf("sent %s, and Google's client %s", ours.URL, theirs.URL)
	}
	bt.SameJSON(t, ours.Body, theirs.Body)
}

func TestRequestsMatchGooglesClient(t *testing.T) {
	for _, provider := range []revision.Provider{revision.Gemini, revision.GeminiVertex} {
		answer := modeltest.Answer{Reasoning: "Hm.", Signature: "c2ln", Calls: bt.Calls("a").Calls}
		first := bt.Start(t, adapter(provider, "gemini-3-pro"), nil, providertest.Gemini(answer, true)).Ask(model.Request{Stream: true})
		first.Calls[0].ID = "a"
		id := map[revision.Provider]string{revision.Gemini: "a"}[provider]
		var cfg *revision.Model
		p := bt.Start(t, adapter(provider, "gemini-3-pro"), func(c *revision.Model) {
			cfg, c.MaxOutputTokens, c.Temperature = c, 100, new(0.0)
		}, providertest.Gemini(answer, true))
		png, schema := modeltest.PNG("a"), json.RawMessage(bt.Schema)
		history := bt.After(first, transcript.Part{Text: "up"}, png)
		history[0].User = append(history[0].User, bt.PDF())
		p.Ask(model.Request{System: "s", Tools: bt.Tools(), Output: schema, Messages: history, Stream: true})

		contents := []*genai.Content{
			{Role: "user", Parts: []*genai.Part{{Text: "go"}, genai.NewPartFromBytes(bt.PDF().Bytes, "application/pdf")}},
			{Role: "model", Parts: []*genai.Part{{Text: "Hm.", Thought: true}, {
				FunctionCall: &genai.FunctionCall{ID: id, Name: "get_pod", Args: map[string]any{"name": "web"}}, ThoughtSignature: []byte("sig"),
			}}},
			{Role: "user", Parts: []*genai.Part{{FunctionResponse: &genai.FunctionResponse{
				ID: id, Name: "get_pod", Response: map[string]any{"output": "up"},
				Parts: []*genai.FunctionResponsePart{genai.NewFunctionResponsePartFromBytes(png.Bytes, "image/png")},
			}}}},
		}
		config := &genai.GenerateContentConfig{
			SystemInstruction: genai.Text("s")[0], MaxOutputTokens: 100, Temperature: new(float32(0)),
			ResponseMIMEType: "application/json", ResponseJsonSchema: schema,
			Tools: []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "get_pod", Description: "Gets a pod.", ParametersJsonSchema: schema}}}},
		}
		var calls []*genai.FunctionCall
		for chunk, err := range reference(t, cfg).GenerateContentStream(t.Context(), cfg.Model, contents, config) {
			if err != nil {
				t.Fatal(err)
			}
			calls = append(calls, chunk.FunctionCalls()...)
		}
		if len(calls) != 1 || calls[0].Args["name"] != "web" {
			t.Errorf("Google's client reads the double's stream as %v", calls)
		}
		sameAsReference(t, p.Server)
	}
}

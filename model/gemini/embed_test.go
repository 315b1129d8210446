package gemini_test

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/gemini"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

func embedder(t *testing.T, provider revision.Provider, name string, answers ...modeltest.Response) (model.Embedder, *modeltest.Server) {
	server := modeltest.Serve(t, answers...)
	cfg := adapter(provider, name).Config(server.URL)
	cfg.APIKeyPassthrough = true
	e, err := gemini.NewEmbedder(cfg, nil)
	if err != nil {
		t.Fatal(err)
	}
	return e, server
}

func TestEmbeddings(t *testing.T) {
	const (
		vertex    = "/v1beta1/projects/p/locations/europe-west4/"
		elsewhere = "projects/q/locations/us/publishers/google/models/gemini-embedding-001"
		embedded  = `{"embedding":{"values":[0.5,-1]}}`
		predicted = `{"predictions":[{"embeddings":{"statistics":{"truncated":false,"token_count":1},"values":[0.5,-1]}}]}`
	)
	for _, c := range []struct {
		provider                       revision.Provider
		name, answer, path, dimensions string
	}{
		{revision.Gemini, "gemini-embedding-001", `{"embeddings":[{"values":[0.5,-1]}]}`, "/v1beta/models/gemini-embedding-001:batchEmbedContents", "requests.0"},
		{revision.GeminiVertex, "gemini-embedding-001", embedded, vertex + "publishers/google/models/gemini-embedding-001:embedContent", "embedContentConfig"},
		{revision.GeminiVertex, "google/gemini-embedding-001", embedded, vertex + "publishers/google/models/gemini-embedding-001:embedContent", "embedContentConfig"},
		{revision.GeminiVertex, elsewhere, embedded, "/v1beta1/" + elsewhere + ":embedContent", "embedContentConfig"},
		{revision.GeminiVertex, "endpoints/7", predicted, vertex + "endpoints/7:predict", "parameters"},
		{revision.GeminiVertex, "text-embedding-005", predicted, vertex + "publishers/google/models/text-embedding-005:predict", "parameters"},
	} {
		e, server := embedder(t, c.provider, c.name, modeltest.JSON(http.StatusOK, c.answer))
		vectors, err := e.Embed(t.Context(), []string{"some text"}, 768, "caller")
		sent := server.Last()
		if err != nil || !reflect.DeepEqual(vectors, [][]float32{{0.5, -1}}) || sent.URL.Path != c.path ||
			sent.Count("some text") != 1 || sent.Get(c.dimensions+".outputDimensionality").Int() != 768 ||
			strings.TrimPrefix(sent.Header.Get("Authorization"), "Bearer ")+sent.Header.Get("X-Goog-Api-Key") != "caller" {
			t.Errorf("%s: got %v, %v for %v", c.name, vectors, err, sent)
		}
	}
}

func TestEmbeddingsComeInBatchesOf100(t *testing.T) {
	e, server := embedder(t, revision.Gemini, "e",
		modeltest.JSON(http.StatusOK, `{"embeddings":[`+strings.Repeat(`{"values":[1]},`, 99)+`{"values":[1]}]}`),
		modeltest.JSON(http.StatusOK, `{"embeddings":[{"values":[2]}]}`))
	vectors, err := e.Embed(t.Context(), slices.Repeat([]string{"text"}, 101), 0, "caller")
	if err != nil || len(vectors) != 101 || vectors[100][0] != 2 || server.Last().Get("requests.#").Int() != 1 {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func TestAnAnswerWithoutAnEmbeddingIsAnError(t *testing.T) {
	for _, answer := range []string{`{"predictions":[{}]}`, `{"predictions":[null]}`, `{"predictions":"no"}`, `{"predictions":[7]}`, `{}`, `null`, `<html>`} {
		e, _ := embedder(t, revision.GeminiVertex, "text-embedding-005", modeltest.JSON(http.StatusOK, answer))
		if vectors, err := model.EmbedderWithRetries(e, &model.Options{Retries: -1}).Embed(t.Context(), []string{"text"}, 0, "caller"); err == nil {
			t.Errorf("%s: got %v", answer, vectors)
		}
	}
}

func TestABrokenAnswerIsNotQuotedWhole(t *testing.T) {
	numbers := strings.Repeat("0.5,", 1000)
	e, _ := embedder(t, revision.Gemini, "e", modeltest.JSON(http.StatusOK, `{"embeddings":[{"values":[`+numbers), modeltest.JSON(http.StatusOK, "<html>"+numbers))
	for _, cause := range []string{model.ErrCutShort.Error(), "a web page"} {
		if _, err := e.Embed(t.Context(), []string{"text"}, 0, "caller"); err == nil || !strings.Contains(err.Error(), cause) || len(err.Error()) > 1000 {
			t.Errorf("got %.200v, want a short error with %q", err, cause)
		}
	}
}

func TestANameThatTheSDKCannotPutInAnAddressIsRefused(t *testing.T) {
	for _, name := range []string{"100%", "a?b", "a&b", "../a"} {
		if _, err := gemini.NewEmbedder(&revision.Model{Type: revision.Gemini, Model: name}, nil); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

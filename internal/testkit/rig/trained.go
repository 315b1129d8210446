package rig

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
)

// A Trained is a model with trained weights, as Ollama's /api/create takes it.
type Trained struct {
	// Rig names the weights as .ci/rigs does: "chat" or "embedding".
	Rig      string `json:"-"`
	Name     string `json:"model"`
	Quantize string `json:"quantize,omitempty"`
	// Template replaces the chat template that came with the weights.
	Template   string         `json:"template,omitempty"`
	Parameters map[string]int `json:"parameters,omitempty"`
}

// TrainedOllama starts an Ollama server with its default settings, imports the models, and returns its URL.
func TrainedOllama(t testing.TB, models ...Trained) string {
	t.Helper()
	url := startOllama(t).url()
	for _, model := range models {
		// "ollama create" would not do: it takes 1_Pooling/config.json for config.json.
		Post(t, url+"/api/create", Value(json.Marshal(struct {
			Trained
			Files  map[string]string `json:"files"`
			Stream bool              `json:"stream"`
		}{Trained: model, Files: upload(t, url, os.DirFS(installed(t, model.Rig)))})))
	}
	return url
}

// upload gives Ollama a folder's files, and returns their digests by path.
func upload(t testing.TB, url string, folder fs.FS) map[string]string {
	t.Helper()
	digests := map[string]string{}
	for _, path := range append(Value(fs.Glob(folder, "*.*")), Value(fs.Glob(folder, "*/*.json"))...) {
		if !strings.HasPrefix(path, ".") {
			data := Value(fs.ReadFile(folder, path))
			digests[path] = fmt.Sprintf("sha256:%x", sha256.Sum256(data))
			Post(t, url+"/api/blobs/"+digests[path], data)
		}
	}
	return digests
}

// Post sends a request that must succeed, and returns the response's body.
func Post(t testing.TB, url string, body []byte) []byte {
	t.Helper()
	// Ollama does not read a blob that it already has, and without this it hangs up on the sender.
	request := Value(http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body)))
	request.Header.Set("Expect", "100-continue")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	answer := Value(io.ReadAll(response.Body))
	if response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("POST %s: %s: %s", url, response.Status, answer)
	}
	return answer
}

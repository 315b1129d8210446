package rig

import (
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig/tinymodel"
)

// TinyModel is the name under which Ollama and LlamaCpp serve the model of package tinymodel.
const TinyModel = "tiny"

// Ollama starts an Ollama server that holds TinyModel, and returns its URL, which has no path.
func Ollama(t testing.TB) string {
	t.Helper()
	s := startOllama(t, "OLLAMA_CONTEXT_LENGTH=32768")
	s.write("tiny.gguf", tinymodel.GGUF())
	s.write("Modelfile", []byte(tinymodel.Modelfile))
	Output(t, s.command([]string{"OLLAMA_HOST=" + s.address}, Program(t, "ollama"), "create", TinyModel, "-f", "Modelfile"))
	return s.url()
}

func startOllama(t testing.TB, env ...string) *server {
	t.Helper()
	program, s := Program(t, "ollama"), newServer(t)
	s.start(s.command(append(env, "OLLAMA_HOST="+s.address, "OLLAMA_NO_CLOUD=1"), program, "serve"), "/api/version")
	return s
}

// LlamaCpp starts llama.cpp's server with TinyModel and a context of 32,768 tokens, a token being about a byte.
// It returns the server's URL, to which OpenAI clients add /v1.
func LlamaCpp(t testing.TB) string {
	t.Helper()
	program, s := Program(t, "llama-server"), newServer(t)
	s.write("tiny.gguf", tinymodel.GGUF())
	s.start(s.command(nil, program, "-m", "tiny.gguf", "--alias", TinyModel, "--jinja", "--offline",
		"--host", "127.0.0.1", "--port", s.port(), "-c", "32768", "-np", "1", "-t", "1", "-n", "300"), "/health")
	return s.url()
}

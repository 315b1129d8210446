package rig

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestTinyModelCallsATool(t *testing.T) {
	for name, start := range map[string]func(testing.TB) string{"ollama": Ollama, "llama.cpp": LlamaCpp} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			response, err := http.Post(start(t)+"/v1/chat/completions", "application/json", strings.NewReader(`{
				"model": "tiny", "temperature": 0, "messages": [{"role": "user", "content": "hello"}],
				"tools": [{"type": "function", "function": {"name": "tool_0",
					"parameters": {"type": "object", "properties": {"name": {"type": "string"}}}}}]}`))
			Must(t, err)
			defer response.Body.Close()
			reply, err := io.ReadAll(response.Body)
			Must(t, err)
			if !strings.Contains(string(reply), `"name":"tool_0"`) {
				t.Errorf("no call of tool_0 in %s", reply)
			}
		})
	}
}

func TestEverythingBindsOneAddress(t *testing.T) {
	for _, transport := range []string{StreamableHTTP, SSE} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			endpoint, err := url.Parse(Everything(t, transport))
			Must(t, err)
			// A server on all interfaces would hold this port too.
			listener, err := net.Listen("tcp", "127.0.0.2:"+endpoint.Port())
			if err == nil {
				listener.Close()
			} else if strings.Contains(err.Error(), "in use") {
				t.Error(err)
			}
		})
	}
}

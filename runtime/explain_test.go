package runtime_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestAModelThatIsDownIsExplainedInPlainWords(t *testing.T) {
	serve := func(start func(*httptest.Server), handler http.HandlerFunc) *httptest.Server {
		server := httptest.NewUnstartedServer(handler)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		start(server)
		t.Cleanup(server.Close)
		return server
	}
	hangUp := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}
	stall := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	plain, secure := serve((*httptest.Server).Start, hangUp), serve((*httptest.Server).StartTLS, hangUp)
	silent, gone := serve((*httptest.Server).Start, stall), serve((*httptest.Server).Start, hangUp)
	gone.Close()
	for _, c := range []struct {
		url, want string
		patience  time.Duration
	}{
		{url: gone.URL, want: "connection refused; check the address, and that the server is running"},
		{url: plain.URL, want: "it closed the connection; check the address, and that the server is running"},
		{url: secure.URL, want: "its certificate is from an unknown authority; add that CA to the model's TLS settings"},
		{url: strings.Replace(plain.URL, "http", "https", 1), want: "it does not speak TLS; check the address, which may need http://"},
		{silent.URL, "the model timed out: no reply within 20ms; send the message again, or raise the model's timeout", 20 * time.Millisecond},
	} {
		for _, provider := range []revision.Provider{revision.OpenAI, revision.Ollama, revision.Anthropic, revision.Gemini, revision.Bedrock} {
			w := newWorld(t, nil)
			w.config.Model = &revision.Model{Type: provider, Model: "m", APIKey: "unused-key", Region: "us-east-1", BaseURL: c.url}
			w.config.Model.Source.ModelConfig = "ops/llm"
			w.opts.Models = func(config *revision.Model) (model.Model, error) {
				return providers.New(config, &model.Options{Retries: -1, FirstByteTimeout: c.patience})
			}
			got := w.send(w.session(), say("hi"), transcript.Failed).Ended().Message
			if !strings.HasPrefix(got, "model m of ModelConfig ops/llm failed: no answer from "+c.url+"/") || !strings.HasSuffix(got, ": "+c.want) {
				t.Errorf("%s: got %q, want %q", provider, got, c.want)
			}
		}
	}
}

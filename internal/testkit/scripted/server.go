package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// Listen serves the model on a free port of the loopback interface until stop is called.
func (m *Model) Listen() (baseURL string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: m, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String() + "/v1", func() { _ = server.Close() }, nil
}

// T is the part of testing.TB that Serve needs. The demo links this package, and must not link testing.
type T interface {
	Cleanup(func())
	Fatal(...any)
}

// Serve is Listen for the length of a test. The base URL that it returns ends in /v1.
func (m *Model) Serve(t T) string {
	baseURL, stop, err := m.Listen()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return baseURL
}

// ServeHTTP answers OpenAI's /chat/completions and /embeddings under any prefix.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		err = m.serveChat(w, r, body)
	case strings.HasSuffix(r.URL.Path, "/embeddings"):
		err = m.serveEmbeddings(w, r, gjson.ParseBytes(body))
	default:
		err = &model.ProviderError{Status: http.StatusNotFound, Message: "no such route: " + r.URL.Path}
	}
	if err != nil {
		writeError(w, err)
	}
}

func writeError(w http.ResponseWriter, err error) {
	failure, ok := errors.AsType[*model.ProviderError](err)
	switch {
	case ok:
	case errors.Is(err, model.ErrContextOverflow):
		failure = &model.ProviderError{Status: http.StatusBadRequest, Code: "context_length_exceeded", Message: err.Error()}
	case errors.Is(err, model.ErrRejected):
		failure = &model.ProviderError{Status: http.StatusBadRequest, Message: err.Error()}
	default:
		failure = &model.ProviderError{Message: err.Error()}
	}
	if failure.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(failure.RetryAfter.Seconds()))
	}
	status := cmp.Or(failure.Status, http.StatusInternalServerError)
	writeJSON(w, status, openai.ErrorResponse{Error: &openai.APIError{Code: failure.Code, Message: failure.Message}})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func (m *Model) serveEmbeddings(w http.ResponseWriter, r *http.Request, body gjson.Result) error {
	var texts []string
	for _, input := range body.Get("input").Array() {
		texts = append(texts, input.Str)
	}
	vectors, err := m.Embed(r.Context(), texts, int(body.Get("dimensions").Int()), "")
	if err != nil {
		return err
	}
	response := openai.EmbeddingResponse{Object: "list"}
	for i, vector := range vectors {
		response.Data = append(response.Data, openai.Embedding{Object: "embedding", Index: i, Embedding: vector})
	}
	writeJSON(w, http.StatusOK, response)
	return nil
}

func (m *Model) serveChat(w http.ResponseWriter, r *http.Request, body []byte) error {
	request, err := parseChat(r.Header, body)
	if err != nil {
		return fmt.Errorf("%w: %w", model.ErrRejected, err)
	}
	reply, err := m.answer(r.Context(), request)
	if reply == nil || err != nil && !request.Stream {
		return err
	}
	message := openai.ChatCompletionMessage{Role: "assistant", Content: reply.Text, ReasoningContent: reply.Reasoning}
	for i, call := range reply.Calls {
		message.ToolCalls = append(message.ToolCalls, openai.ToolCall{
			Index: &i, ID: cmp.Or(call.ID, fmt.Sprint("scripted_", m.calls.Add(1))), Type: openai.ToolTypeFunction,
			Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
		})
	}
	usage := openai.Usage{
		PromptTokens: reply.Usage.Input, CompletionTokens: reply.Usage.Output, TotalTokens: reply.Usage.Total(),
		PromptTokensDetails:     &openai.PromptTokensDetails{CachedTokens: reply.Usage.CachedInput},
		CompletionTokensDetails: &openai.CompletionTokensDetails{ReasoningTokens: reply.Usage.Reasoning},
	}
	if !request.Stream {
		writeJSON(w, http.StatusOK, openai.ChatCompletionResponse{
			Object: "chat.completion", Model: reply.Model, Usage: usage,
			Choices: []openai.ChatCompletionChoice{{Message: message, FinishReason: finishReason(reply)}},
		})
		return nil
	}

	w.Header().Set("Content-Type", "text/event-stream")
	type (
		choice = openai.ChatCompletionStreamChoice
		delta  = openai.ChatCompletionStreamChoiceDelta
	)
	send := func(usage *openai.Usage, choices ...choice) {
		chunk, _ := json.Marshal(openai.ChatCompletionStreamResponse{
			Object: "chat.completion.chunk", Model: reply.Model, Choices: append([]choice{}, choices...), Usage: usage,
		})
		fmt.Fprintf(w, "data: %s\n\n", chunk)
		_ = http.NewResponseController(w).Flush()
	}
	send(nil, choice{Delta: delta{Role: "assistant"}})
	for _, piece := range deltas(reply) {
		send(nil, choice{Delta: delta{Content: piece.Text, ReasoningContent: piece.Reasoning}})
	}
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	send(nil, choice{Delta: delta{ToolCalls: message.ToolCalls}, FinishReason: finishReason(reply)})
	send(&usage)
	fmt.Fprint(w, "data: [DONE]\n\n")
	return nil
}

func finishReason(reply *transcript.Reply) openai.FinishReason {
	switch {
	case reply.Finish == transcript.FinishLength:
		return openai.FinishReasonLength
	case reply.Finish == transcript.FinishFiltered:
		return openai.FinishReasonContentFilter
	case len(reply.Calls) > 0:
		return openai.FinishReasonToolCalls
	}
	return openai.FinishReasonStop
}

package chat

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/runtime/transcript"
)

// keepAliveInterval keeps proxies from closing a stream that is quiet while a model or tool works.
const keepAliveInterval = 15 * time.Second

// A reply is the response to one request, streamed or whole. A failed write is left to end the request's context.
type reply struct {
	w       http.ResponseWriter
	request *request
	id      string
	created int64

	usage transcript.Usage
	// content and reasoning are kept only for a whole response.
	content, reasoning strings.Builder
	// said means that there is content, and gap that what comes next starts a paragraph.
	said, gap bool

	mu    sync.Mutex // guards the stream
	begun bool
}

func newReply(w http.ResponseWriter, request *request) *reply {
	return &reply{w: w, request: request, id: "chatcmpl-" + rand.Text(), created: time.Now().Unix()}
}

// begin opens a stream. Until then, an error can have a status.
func (r *reply) begin() {
	if !r.request.Stream || r.begun {
		return
	}
	r.w.Header().Set("Content-Type", "text/event-stream")
	r.w.Header().Set("Cache-Control", "no-cache")
	r.w.Header().Set("X-Accel-Buffering", "no")
	r.sendDelta(openai.ChatCompletionStreamChoiceDelta{Role: openai.ChatMessageRoleAssistant}, "")
}

func (r *reply) keepAlive() (stop func()) {
	if !r.request.Stream {
		return func() {}
	}
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(keepAliveInterval):
			}
			r.mu.Lock()
			if r.begun {
				r.flush(": keep-alive")
			}
			r.mu.Unlock()
		}
	})
	return func() {
		close(done)
		ticking.Wait()
	}
}

// say adds to the reply's content.
func (r *reply) say(text string) {
	if text == "" {
		return
	}
	if r.said && r.gap {
		text = "\n\n" + text
	}
	r.said, r.gap = true, false
	if !r.request.Stream {
		r.content.WriteString(text)
		return
	}
	r.begin()
	r.sendDelta(openai.ChatCompletionStreamChoiceDelta{Content: text}, "")
}

func (r *reply) endParagraph() { r.gap = true }

func (r *reply) paragraph(text string) {
	r.endParagraph()
	r.say(text)
	r.endParagraph()
}

// think adds to what a client shows apart from the content.
func (r *reply) think(text string) {
	switch {
	case text == "":
	case r.request.Stream:
		r.begin()
		r.sendDelta(openai.ChatCompletionStreamChoiceDelta{ReasoningContent: text}, "")
	default:
		r.reasoning.WriteString(text)
	}
}

func (r *reply) finish() {
	usage := openai.Usage{
		PromptTokens: r.usage.Input, CompletionTokens: r.usage.Output, TotalTokens: r.usage.Total(),
		PromptTokensDetails:     &openai.PromptTokensDetails{CachedTokens: r.usage.CachedInput},
		CompletionTokensDetails: &openai.CompletionTokensDetails{ReasoningTokens: r.usage.Reasoning},
	}
	if !r.request.Stream {
		message := openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant, Content: r.content.String(), ReasoningContent: r.reasoning.String()}
		writeJSON(r.w, http.StatusOK, openai.ChatCompletionResponse{
			ID: r.id, Object: "chat.completion", Created: r.created, Model: r.request.Model, Usage: usage,
			Choices: []openai.ChatCompletionChoice{{Message: message, FinishReason: openai.FinishReasonStop}},
		})
		return
	}
	r.begin()
	r.sendDelta(openai.ChatCompletionStreamChoiceDelta{}, openai.FinishReasonStop)
	if r.request.StreamOptions.IncludeUsage {
		r.sendChunk([]openai.ChatCompletionStreamChoice{}, &usage)
	}
	r.send([]byte("[DONE]"))
}

func (r *reply) fail(err *apiError) {
	if !r.begun {
		err.write(r.w)
		return
	}
	r.send(encode(err.body()))
}

func (r *reply) sendDelta(delta openai.ChatCompletionStreamChoiceDelta, finish openai.FinishReason) {
	r.sendChunk([]openai.ChatCompletionStreamChoice{{Delta: delta, FinishReason: finish}}, nil)
}

func (r *reply) sendChunk(choices []openai.ChatCompletionStreamChoice, usage *openai.Usage) {
	r.send(encode(openai.ChatCompletionStreamResponse{
		ID: r.id, Object: "chat.completion.chunk", Created: r.created, Model: r.request.Model, Choices: choices, Usage: usage,
	}))
}

func (r *reply) send(data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begun = true
	r.flush("data: " + string(data))
}

func (r *reply) flush(event string) {
	fmt.Fprint(r.w, event, "\n\n")
	_ = http.NewResponseController(r.w).Flush()
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // it holds only text and numbers
	return text
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(value))
}

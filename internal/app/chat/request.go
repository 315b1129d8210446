package chat

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/runtime/transcript"
)

const (
	headerChat = "X-Chat-Id"
	headerTask = "X-Chat-Task"
	headerKey  = "Idempotency-Key"
	// OpenAI's SDKs count their own retries in headerRetries.
	headerRetries = "X-Stainless-Retry-Count"

	headerWebUIChat  = "X-OpenWebUI-Chat-Id"
	headerWebUIEmail = "X-OpenWebUI-User-Email"
	headerWebUIUser  = "X-OpenWebUI-User-Id"
)

// A body is what counts of an openai.ChatCompletionRequest. Tools and sampling are the agent's to decide.
type body struct {
	Model         string                         `json:"model"`
	Messages      []openai.ChatCompletionMessage `json:"messages"`
	N             int                            `json:"n"`
	Stream        bool                           `json:"stream"`
	StreamOptions openai.StreamOptions           `json:"stream_options"`
}

type request struct {
	body
	header http.Header
	// system is the text of the client's system messages.
	system string
	// exchanges is never empty. The last holds the new message.
	exchanges []*exchange
}

// An exchange is a user's message, and the reply that the client shows for it.
type exchange struct {
	parts []transcript.Part
	reply string
	// before is a digest of the user's earlier messages, and own of this one. Clients rewrite replies, so those are in neither.
	before, own string
}

func readRequest(r *http.Request) (*request, error) {
	request := &request{header: r.Header}
	if err := jsonv1.NewDecoder(r.Body).Decode(&request.body); err != nil {
		return nil, invalid("the body is no chat completion request: %v", err)
	}
	switch messages := request.Messages; {
	case len(messages) == 0 || messages[len(messages)-1].Role != openai.ChatMessageRoleUser:
		return nil, invalid("the last of the messages must be the user's")
	case request.N > 1:
		return nil, invalid("n must be 1: an agent acts, so it answers once")
	}
	var system, reply []string
	before := ""
	for i, message := range request.Messages {
		switch message.Role {
		case openai.ChatMessageRoleUser:
			parts, err := readParts(message)
			if err != nil {
				return nil, invalid("message %d: %v", i+1, err)
			}
			if len(request.exchanges) > 0 {
				request.last().reply = strings.TrimSpace(strings.Join(reply, "\n\n"))
			}
			next := &exchange{parts: parts, before: before, own: digestOf(parts)}
			request.exchanges, reply, before = append(request.exchanges, next), nil, digest(before, next.own)
		case openai.ChatMessageRoleAssistant:
			reply = append(reply, textOf(message))
		case openai.ChatMessageRoleSystem, openai.ChatMessageRoleDeveloper:
			system = append(system, textOf(message))
		case openai.ChatMessageRoleTool, openai.ChatMessageRoleFunction: // of another model's calls
		default:
			return nil, invalid("message %d: %.40q is no role", i+1, message.Role)
		}
	}
	if len(request.last().parts) == 0 {
		return nil, invalid("the last message is empty")
	}
	request.system, request.Messages = strings.TrimSpace(strings.Join(system, "\n\n")), nil
	return request, nil
}

func (r *request) last() *exchange { return r.exchanges[len(r.exchanges)-1] }

func (r *request) chatID() string {
	return cmp.Or(r.header.Get(headerChat), r.header.Get(headerWebUIChat))
}

func (r *request) key() string { return r.header.Get(headerKey) }

func (r *request) retried() bool { return cmp.Or(r.header.Get(headerRetries), "0") != "0" }

// recognizable reports whether a second copy of the request would find the session of the first.
func (r *request) recognizable() bool { return r.chatID() != "" || r.key() != "" || r.token() != "" }

func textOf(message openai.ChatCompletionMessage) string {
	texts := []string{message.Content}
	for _, part := range message.MultiContent {
		texts = append(texts, part.Text)
	}
	return strings.TrimSpace(strings.Join(texts, "\n"))
}

// readParts returns a message's text, if it has any, as one part, and then its images.
func readParts(message openai.ChatCompletionMessage) (parts []transcript.Part, _ error) {
	if text := textOf(message); text != "" {
		parts = transcript.Text(text)
	}
	for _, part := range message.MultiContent {
		switch {
		case part.Type == openai.ChatMessagePartTypeText:
		case part.Type == openai.ChatMessagePartTypeImageURL && part.ImageURL != nil:
			image, err := readImage(part.ImageURL.URL)
			if err != nil {
				return nil, err
			}
			parts = append(parts, image)
		default:
			return nil, fmt.Errorf("a part of type %.40q cannot be read: send text, or an image_url with its url", part.Type)
		}
	}
	return parts, nil
}

// readImage fetches nothing: a link is for the model's provider to follow.
func readImage(address string) (transcript.Part, error) {
	if data, inline := strings.CutPrefix(address, "data:"); inline {
		mediaType, encoded, _ := strings.Cut(data, ";base64,")
		image, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(image) == 0 {
			return transcript.Part{}, errors.New("an image's data URL must have the form data:TYPE;base64,DATA")
		}
		return transcript.Part{Bytes: image, MediaType: mediaType}, nil
	}
	link, err := url.Parse(address)
	if err != nil || link.Scheme != "https" && link.Scheme != "http" {
		return transcript.Part{}, errors.New("an image's url must start with data:, https: or http:, and be valid")
	}
	mediaType := mime.TypeByExtension(path.Ext(link.Path))
	if !strings.HasPrefix(mediaType, "image/") {
		mediaType = "image/jpeg" // it must have an image's type to be sent as one
	}
	return transcript.Part{URL: address, MediaType: mediaType}, nil
}

func digestOf(parts []transcript.Part) string {
	var fields []string
	for _, part := range parts {
		fields = append(fields, part.Text, part.URL, string(part.Bytes))
	}
	return digest(fields...)
}

// digest returns 24 hex digits.
func digest(fields ...string) string {
	hash := sha256.New()
	for _, field := range fields {
		fmt.Fprintf(hash, "%d:%s", len(field), field)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

package scripted

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Request is what the model was asked. Over HTTP, CallerToken is the bearer token and Agent is empty.
type Request struct {
	model.Request

	// Model, Header and Body are set for a request that came over HTTP.
	Model  string
	Header http.Header
	Body   []byte
}

// Prompt returns the text of the latest user message.
func (r *Request) Prompt() string {
	for _, message := range slices.Backward(r.Messages) {
		if message.User != nil {
			return transcript.Join(message.User)
		}
	}
	return ""
}

// Results returns the tool results that end the history. There are none when the user spoke last.
func (r *Request) Results() []*transcript.Result {
	var results []*transcript.Result
	for i := len(r.Messages) - 1; i >= 0 && r.Messages[i].Result != nil; i-- {
		results = append(results, r.Messages[i].Result)
	}
	slices.Reverse(results)
	return results
}

// ToolNames returns the names of the tools on offer.
func (r *Request) ToolNames() []string {
	var names []string
	if r.Tools != nil {
		for _, spec := range r.Tools.Specs {
			names = append(names, spec.Name)
		}
	}
	return names
}

// Text returns the history as text: a line for each message and each call, which starts with its kind.
func (r *Request) Text() string {
	var lines []string
	for _, message := range r.Messages {
		switch {
		case message.Reply != nil:
			if message.Reply.Text != "" {
				lines = append(lines, "assistant: "+message.Reply.Text)
			}
			for _, call := range message.Reply.Calls {
				lines = append(lines, "call: "+call.Name+" "+call.Arguments)
			}
		case message.Result != nil:
			lines = append(lines, "result: "+transcript.Join(message.Result.Parts))
		default:
			lines = append(lines, "user: "+transcript.Join(message.User))
		}
	}
	return strings.Join(lines, "\n")
}

// parseChat reads a chat completion request. Like OpenAI, it refuses calls and results that do not pair up.
func parseChat(header http.Header, body []byte) (*Request, error) {
	if !gjson.ValidBytes(body) {
		return nil, errors.New("the body is not JSON")
	}
	root := gjson.ParseBytes(body).Map()
	request := &Request{Model: root["model"].Str, Header: header, Body: body}
	request.Stream = root["stream"].Bool()
	request.CallerToken = strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	if schema := root["response_format"].Get("json_schema.schema"); schema.Exists() {
		request.Output = transcript.JSON(schema.Raw)
	}
	if tools := root["tools"].Get("#.function").Array(); len(tools) > 0 {
		request.Tools = &model.Tools{}
		for _, tool := range tools {
			request.Tools.Specs = append(request.Tools.Specs, &transcript.ToolSpec{
				Name: tool.Get("name").Str, Description: tool.Get("description").Str, Schema: transcript.JSON(tool.Get("parameters").Raw),
			})
		}
	}
	unanswered := map[string]string{}
	for _, message := range root["messages"].Array() {
		role, parts := message.Get("role").Str, parseParts(message.Get("content"))
		if role != "tool" && len(unanswered) > 0 {
			break
		}
		switch role {
		case "system", "developer":
			request.System += transcript.Join(parts)
		case "assistant":
			reply := &transcript.Reply{Text: transcript.Join(parts), Reasoning: message.Get("reasoning_content").Str}
			for _, call := range message.Get("tool_calls").Array() {
				id, name := call.Get("id").Str, call.Get("function.name").Str
				reply.Calls = append(reply.Calls, transcript.Call{ID: id, Name: name, Arguments: call.Get("function.arguments").Str})
				unanswered[id] = name
			}
			request.Messages = append(request.Messages, &model.Message{Reply: reply})
		case "tool":
			id := message.Get("tool_call_id").Str
			name, called := unanswered[id]
			if !called {
				return nil, errors.New("a tool message answers no call of the message before it: " + id)
			}
			delete(unanswered, id)
			result := &transcript.Result{CallID: id, Name: name, Status: transcript.StatusOK, Parts: parts}
			request.Messages = append(request.Messages, &model.Message{Result: result})
		default:
			request.Messages = append(request.Messages, &model.Message{User: parts})
		}
	}
	if len(unanswered) > 0 {
		return nil, errors.New("a tool call has no tool message that answers it")
	}
	return request, nil
}

func parseParts(content gjson.Result) []transcript.Part {
	if !content.IsArray() {
		return transcript.Text(content.Str)
	}
	parts := []transcript.Part{}
	for _, item := range content.Array() {
		part := transcript.Part{Text: item.Get("text").Str, Name: item.Get("file.filename").Str}
		part.URL = item.Get("image_url.url").Str + item.Get("file.file_data").Str
		if mediaType, data, ok := strings.Cut(strings.TrimPrefix(part.URL, "data:"), ";base64,"); ok {
			part.URL, part.MediaType = "", mediaType
			part.Bytes, _ = base64.StdEncoding.DecodeString(data)
		}
		parts = append(parts, part)
	}
	return parts
}

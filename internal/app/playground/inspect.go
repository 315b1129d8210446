package playground

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// A stepView is all that a model was told, and its reply if there is one.
type stepView struct {
	Agent string `json:"agent"`
	Model string `json:"model"`
	// Settings is the model's configuration, in which secrets are references.
	Settings string        `json:"settings,omitzero"`
	System   string        `json:"system"`
	Messages []messageView `json:"messages"`
	Tools    []toolView    `json:"tools"`
	Output   string        `json:"output_schema,omitzero"`
	Reply    messageView   `json:"reply,omitzero"`
}

type messageView struct {
	Role      string            `json:"role"` // user, assistant or tool
	Name      string            `json:"name,omitzero"`
	Status    transcript.Status `json:"status,omitzero"`
	Reasoning string            `json:"reasoning,omitzero"`
	Text      string            `json:"text,omitzero"`
	Calls     []transcript.Call `json:"calls,omitzero"`
	Finish    transcript.Finish `json:"finish,omitzero"`
}

type toolView struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      string `json:"schema"`
}

func replyView(reply *transcript.Reply) messageView {
	return messageView{Role: "assistant", Reasoning: reply.Reasoning, Text: reply.Text, Calls: reply.Calls, Finish: reply.Finish}
}

func (s *Server) step(r *http.Request) (*stepView, error) {
	index, err := number(r, "entry", 0)
	if err != nil {
		return nil, err
	}
	session := s.session(r)
	request, config, err := session.Request(r.Context(), index)
	if err != nil {
		return nil, err
	}
	entry, err := session.Entry(r.Context(), index)
	if err != nil || entry.Reply == nil {
		return nil, cmp.Or(err, runtime.ErrNotFound) // it has just been deleted
	}
	v := requestView(request, modelName(config))
	v.Settings, v.Reply = indentedJSON(config), replyView(entry.Reply)
	return v, nil
}

// unanswered shows a request that is under way or has failed.
func (s *Server) unanswered(r *http.Request) (*stepView, error) {
	sent := s.seenOf(r.URL.Query().Get("task")).unanswered[r.URL.Query().Get("scope")]
	if sent == nil {
		return nil, fmt.Errorf("a request that this process is waiting on: %w", runtime.ErrNotFound)
	}
	return requestView(&sent.request, sent.model), nil
}

func requestView(request *model.Request, modelName string) *stepView {
	v := &stepView{Agent: request.Agent, Model: modelName, System: request.System, Output: indent(string(request.Output))}
	for _, message := range request.Messages {
		switch result := message.Result; {
		case message.Reply != nil:
			v.Messages = append(v.Messages, replyView(message.Reply))
		case result != nil:
			v.Messages = append(v.Messages, messageView{Role: "tool", Name: result.Name, Status: result.Status, Text: transcript.Join(result.Parts)})
		default:
			v.Messages = append(v.Messages, messageView{Role: "user", Text: transcript.Join(message.User)})
		}
	}
	if request.Tools != nil {
		for _, spec := range request.Tools.Specs {
			v.Tools = append(v.Tools, toolView{spec.Name, spec.Description, indent(string(spec.Schema))})
		}
	}
	return v
}

// A callView is a call and its whole result, of which the model may have seen only an excerpt.
type callView struct {
	Arguments  string `json:"arguments"`
	Result     string `json:"result"`
	Structured string `json:"structured"`
}

func (s *Server) call(r *http.Request) (*callView, error) {
	id := r.URL.Query().Get("call")
	var v *callView
	for entry, err := range s.session(r).Transcript(r.Context()) {
		if err != nil {
			return nil, err
		}
		if entry.Reply != nil {
			for _, call := range entry.Reply.Calls {
				if call.ID == id {
					v = &callView{Arguments: indent(call.Arguments)}
				}
			}
		} else if v != nil && entry.Result != nil && entry.Result.CallID == id {
			v.Result, v.Structured = indent(transcript.Join(entry.Result.Parts)), indent(string(entry.Result.Structured))
			break
		}
	}
	if v == nil {
		return nil, fmt.Errorf("call %.100q: %w", id, runtime.ErrNotFound)
	}
	return v, nil
}

func indentedJSON(config any) string {
	encoded, _ := json.Marshal(config, transcript.Lenient(), json.Deterministic(true), jsontext.WithIndent("  ")) // its revision has encoded it
	return string(encoded)
}

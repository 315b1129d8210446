package a2awire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// HITL is the URI of kagent's human-in-the-loop extension, and the metadata key of its payload.
const HITL = "https://kagent.dev/extensions/hitl/v1"

// keyServers holds the MCP server of each request, by its id. kagent's payload has no place for that.
const keyServers = "bridle/servers"

const (
	approvalRequest  = "tool_approval_request"
	approvalResponse = "tool_approval_response"
	questionRequest  = "ask_user_request"
	questionResponse = "ask_user_response"
)

// A payload is any of the extension's four messages. Type says which fields apply.
type payload struct {
	Type      string     `json:"type"`
	ID        string     `json:"id,omitzero"`
	Hint      string     `json:"hint,omitzero"`
	Tools     []tool     `json:"tools,omitzero"`
	Questions []question `json:"questions,omitzero"`
	Nested    *nested    `json:"nested,omitzero"`
	Approvals []approval `json:"approvals,omitzero"`
	Answers   []answer   `json:"answers,omitzero"`
}

type tool struct {
	ID     string          `json:"id"`
	CallID string          `json:"call_id"`
	Name   string          `json:"name"`
	Args   transcript.JSON `json:"args"`
}

// A question differs from transcript.Question only in that it always has all three members.
type question struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices"`
	Multiple bool     `json:"multiple"`
}

// nested holds a remote agent's own requests. The answer uses their ids.
type nested struct {
	SubagentName string `json:"subagent_name"`
	TaskID       string `json:"task_id"`
	ContextID    string `json:"context_id"`
	Tools        []tool `json:"tools"`
}

type approval struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved"`
	Reason   string `json:"rejection_reason,omitzero"`
}

type answer struct {
	Answer []string `json:"answer"`
}

func newTool(id string, call transcript.Call) tool {
	args, _ := call.Object()
	return tool{ID: id, CallID: call.ID, Name: call.Name, Args: args}
}

func (t tool) request() transcript.Request {
	return transcript.Request{ID: t.ID, Call: transcript.Call{ID: t.CallID, Name: t.Name, Arguments: string(t.Args)}}
}

// Ask returns the status message of a task that waits for an answer to requests, which must not be empty.
// The caller sets the message's ids.
func (e Encoding) Ask(requests []transcript.Request) *a2a.Message {
	first := requests[0]
	p := payload{Type: approvalRequest}
	var lines []string
	servers, hint := map[string]string{}, "Approve or reject each call."
	for _, request := range requests {
		shown := newTool(request.ID, request.Call)
		p.Tools = append(p.Tools, shown)
		lines = append(lines, fmt.Sprintf("Approval is needed to call %s with %s", request.Label(), shown.Args))
		if request.Server != "" {
			servers[request.ID] = request.Server
			hint += fmt.Sprintf(" %s runs on %s.", shown.Name, request.Server)
		}
	}
	if remote := first.Remote; remote != nil {
		p.Nested = &nested{SubagentName: remote.Call.Name, TaskID: remote.TaskID, ContextID: remote.ContextID, Tools: p.Tools}
		p.Tools = []tool{newTool(remote.Call.ID, remote.Call)}
	}
	if len(first.Questions) > 0 {
		p.Type, p.ID, p.Tools, lines = questionRequest, first.ID, nil, nil
		for _, q := range first.Questions {
			p.Questions = append(p.Questions, question(q))
			lines = append(lines, q.Question)
		}
	} else {
		p.Hint = hint
	}
	message := e.message(a2a.MessageRoleAgent, strings.Join(lines, "\n"), &p)
	if len(servers) > 0 {
		encoded, _ := json.Marshal(servers, textx.LenientJSON(), json.Deterministic(true)) // strings always encode
		message.Metadata[keyServers] = e.Value(encoded)
	}
	return message
}

// Respond returns the user message that carries decisions. The caller sets its task and context ids.
func Respond(decisions []transcript.Decision) *a2a.Message {
	p := payload{Type: approvalResponse}
	var lines []string
	for _, d := range decisions {
		for _, texts := range d.Answers {
			p.Type, p.ID, p.Answers = questionResponse, d.ID, append(p.Answers, answer{texts})
			lines = append(lines, strings.Join(texts, ", "))
		}
		if len(d.Answers) > 0 {
			continue
		}
		p.Approvals = append(p.Approvals, approval{ID: d.ID, Approved: d.Approved, Reason: d.Reason})
		if d.Approved {
			lines = append(lines, "Approved.")
		} else {
			lines = append(lines, strings.TrimSpace("Rejected. "+d.Reason))
		}
	}
	message := Protobuf.message(a2a.MessageRoleUser, strings.Join(lines, "\n"), &p)
	if verdict := verdictPart(decisions); verdict != nil {
		message.Parts = append(message.Parts, verdict)
	}
	return message
}

func (e Encoding) message(role a2a.MessageRole, text string, p *payload) *a2a.Message {
	encoded, _ := json.Marshal(p, textx.LenientJSON()) // its only raw members come from Call.Object, and are valid
	message := a2a.NewMessage(role, TextPart(text))
	message.Extensions, message.Metadata = []string{HITL}, map[string]any{HITL: e.Value(encoded)}
	return message
}

// readPayload returns nil for a message that does not use the extension.
func readPayload(message *a2a.Message) (*payload, error) {
	if message == nil || message.Metadata[HITL] == nil {
		return nil, nil
	}
	if !slices.Contains(message.Extensions, HITL) {
		return nil, fmt.Errorf("%w: the message's extensions must list %s", a2a.ErrInvalidParams, HITL)
	}
	p := &payload{}
	if err := convert(message.Metadata[HITL], p); err != nil {
		return nil, fmt.Errorf("%w: metadata %s: %w", a2a.ErrInvalidParams, HITL, err)
	}
	return p, nil
}

// ReadRequests returns what the status message of a waiting task asks, under the ids that the answer must use.
// It returns nil for a message that asks in plain text only.
func ReadRequests(message *a2a.Message) ([]transcript.Request, error) {
	p, err := readPayload(message)
	if err != nil {
		return nil, err
	}
	if p == nil {
		return readConfirmations(message), nil
	}
	if p.Nested != nil && len(p.Nested.Tools) > 0 {
		p.Tools = p.Nested.Tools
	}
	var requests []transcript.Request
	var servers map[string]string
	_ = convert(message.Metadata[keyServers], &servers) // only Bridle sends it, and only for show
	for _, t := range p.Tools {
		request := t.request()
		request.Server = servers[t.ID]
		requests = append(requests, request)
	}
	switch {
	case p.Type == approvalRequest && len(requests) > 0:
		return requests, nil
	case p.Type == questionRequest && len(p.Questions) > 0:
		if len(requests) == 0 {
			args, _ := json.Marshal(map[string][]question{"questions": p.Questions}, textx.LenientJSON())
			requests = append(requests, tool{ID: p.ID, CallID: p.ID, Name: askUser, Args: args}.request())
		}
		for _, q := range p.Questions {
			requests[0].Questions = append(requests[0].Questions, transcript.Question(q))
		}
		return requests[:1], nil
	}
	return nil, fmt.Errorf("the agent's request of type %q is empty or of an unknown kind", p.Type)
}

// ReadDecisions returns the decisions in a user's message. It returns nil for a message that has only text,
// which never counts as a decision.
func ReadDecisions(message *a2a.Message) ([]transcript.Decision, error) {
	p, err := readPayload(message)
	if p == nil {
		return nil, err
	}
	var decisions []transcript.Decision
	switch {
	case p.Type == approvalResponse && len(p.Approvals) > 0:
		for _, a := range p.Approvals {
			decisions = append(decisions, transcript.Decision{ID: a.ID, Approved: a.Approved, Reason: a.Reason})
		}
	case p.Type == questionResponse && len(p.Answers) > 0:
		decisions = []transcript.Decision{{ID: p.ID}}
		for _, a := range p.Answers {
			decisions[0].Answers = append(decisions[0].Answers, a.Answer)
		}
	default:
		return nil, fmt.Errorf("%w: want a %s with approvals or an %s with answers, not %s",
			a2a.ErrInvalidParams, approvalResponse, questionResponse, cmp.Or(p.Type, "a payload with no type"))
	}
	return decisions, nil
}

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

// kagent 0.x has no HITL extension. It asks with calls to ADK's confirmation tool, and is answered with a data part.

// confirmationTool is the name of the call with which ADK asks a person.
const confirmationTool = "adk_request_confirmation"

// confirmationPrefix starts the id of a request that was read from a confirmation. The rest is the id of the call.
// It tells Respond, in whatever process, which form the answer needs.
const confirmationPrefix = "adk:"

const (
	approve = "approve"
	reject  = "reject"
	batch   = "batch"
)

type functionCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args transcript.JSON `json:"args,omitzero"`
}

func newFunctionCall(call transcript.Call) functionCall {
	args, _ := call.Object()
	return functionCall{call.ID, call.Name, args}
}

type confirmation struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args struct {
		Original     functionCall `json:"originalFunctionCall"`
		Confirmation struct {
			Hint      string        `json:"hint"`
			Confirmed bool          `json:"confirmed"`
			Payload   *childRequest `json:"payload"`
		} `json:"toolConfirmation"`
	} `json:"args"`
}

// A childRequest is what a remote agent asks through its parent.
type childRequest struct {
	TaskID       string      `json:"task_id"`
	ContextID    string      `json:"context_id"`
	SubagentName string      `json:"subagent_name"`
	Parts        []childCall `json:"hitl_parts"`
}

type childCall struct {
	ID       string       `json:"id"`
	Name     string       `json:"name"`
	Original functionCall `json:"originalFunctionCall"`
}

// A Verdict is an answer as kagent 0.x gives it. It names calls and not requests, or none at all.
type Verdict struct {
	Type      string            `json:"decision_type"`
	Decisions map[string]string `json:"decisions,omitempty"`
	Reason    string            `json:"rejection_reason,omitzero"`
	Reasons   map[string]string `json:"rejection_reasons,omitempty"`
	Answers   []answer          `json:"ask_user_answers,omitempty"`
}

// Confirm is Ask for the clients of kagent 0.x.
func (e Encoding) Confirm(requests []transcript.Request) *a2a.Message {
	message := a2a.NewMessage(a2a.MessageRoleAgent)
	add := func(id, tool string, call transcript.Call, child *childRequest) {
		c := confirmation{ID: id, Name: confirmationTool}
		c.Args.Original = newFunctionCall(call)
		c.Args.Confirmation.Hint, c.Args.Confirmation.Payload = tool+" waits for a person.", child
		encoded, _ := json.Marshal(c, textx.LenientJSON()) // its only raw members come from Call.Object, and are valid
		part := a2a.NewDataPart(e.Value(encoded))
		part.Metadata = map[string]any{KeyADKType: PartCall, KeyADKLongRunning: true}
		message.Parts = append(message.Parts, part)
	}
	remote := requests[0].Remote
	if remote == nil {
		for _, request := range requests {
			add(request.ID, request.Label(), request.Call, nil)
		}
		return message
	}
	child := &childRequest{TaskID: remote.TaskID, ContextID: remote.ContextID, SubagentName: remote.Call.Name}
	for _, request := range requests {
		child.Parts = append(child.Parts, childCall{request.ID, confirmationTool, newFunctionCall(request.Call)})
	}
	add(requests[0].ID, remote.Call.Name, remote.Call, child)
	return message
}

// readConfirmations returns what a message of kagent 0.x asks, or nil.
func readConfirmations(message *a2a.Message) []transcript.Request {
	if message == nil {
		return nil
	}
	var calls []functionCall
	for _, part := range message.Parts {
		var c confirmation
		if !isActivity(part) || convert(part.Data(), &c) != nil || c.Name != confirmationTool {
			continue
		}
		child := c.Args.Confirmation.Payload
		if child == nil || len(child.Parts) == 0 {
			calls = append(calls, c.Args.Original)
			continue
		}
		for _, inner := range child.Parts {
			calls = append(calls, inner.Original)
		}
	}
	var requests []transcript.Request
	for _, call := range calls {
		request := tool{ID: confirmationPrefix + call.ID, CallID: call.ID, Name: call.Name, Args: call.Args}.request()
		request.Call.Arguments = cmp.Or(request.Call.Arguments, "{}")
		var asked struct {
			Questions []transcript.Question `json:"questions"`
		}
		if call.Name == askUser && json.Unmarshal(call.Args, &asked, textx.LenientJSON()) == nil {
			request.Questions = asked.Questions
		}
		// kagent takes answers as consent to every call that waits with them.
		if len(request.Questions) > 0 && len(calls) > 1 {
			request.Questions = nil
		}
		requests = append(requests, request)
	}
	return requests
}

// verdictPart returns decisions as kagent 0.x takes them, or nil if that is not who asked.
func verdictPart(decisions []transcript.Decision) *a2a.Part {
	v := Verdict{Type: batch, Decisions: map[string]string{}, Reasons: map[string]string{}}
	for _, d := range decisions {
		call, ok := strings.CutPrefix(d.ID, confirmationPrefix)
		if !ok {
			return nil
		}
		v.Decisions[call] = approve
		if !d.Approved {
			v.Decisions[call] = reject
		}
		if d.Reason != "" {
			v.Reasons[call] = d.Reason
		}
	}
	if len(decisions) == 0 {
		return nil
	}
	first := decisions[0]
	switch {
	case len(first.Answers) > 0:
		v = Verdict{Type: approve}
		for _, texts := range first.Answers {
			v.Answers = append(v.Answers, answer{texts})
		}
	case !slices.ContainsFunc(decisions, func(d transcript.Decision) bool { return d.Approved || d.Reason != first.Reason }):
		// kagent approves a call that a batch does not name, so a late batch of rejections could run one.
		v = Verdict{Type: reject, Reason: first.Reason}
	}
	encoded, _ := json.Marshal(v, textx.LenientJSON()) // strings cannot fail
	return a2a.NewDataPart(Protobuf.Value(encoded))
}

// ReadVerdict returns the verdict among the parts of a user's message, or nil.
func ReadVerdict(parts []transcript.Part) (*Verdict, error) {
	for _, part := range parts {
		var kind struct {
			Type string `json:"decision_type"`
		}
		if json.Unmarshal(part.Data, &kind, textx.LenientJSON()) != nil || kind.Type == "" {
			continue
		}
		if kind.Type != approve && kind.Type != reject && kind.Type != batch {
			return nil, fmt.Errorf("%w: decision_type is %.40q, not approve, reject or batch", a2a.ErrInvalidParams, kind.Type)
		}
		v := &Verdict{}
		if err := json.Unmarshal(part.Data, v, textx.LenientJSON()); err != nil {
			return nil, fmt.Errorf("%w: the decision: %w", a2a.ErrInvalidParams, err)
		}
		return v, nil
	}
	return nil, nil
}

// Decide applies the verdict to what a task waits for. A call that a batch does not name gets no decision.
func (v *Verdict) Decide(requests []transcript.Request) ([]transcript.Decision, error) {
	var decisions []transcript.Decision
	for _, request := range requests {
		d, choice := transcript.Decision{ID: request.ID}, v.Type
		if v.Type == batch {
			choice = v.Decisions[request.Call.ID]
		}
		switch {
		case len(v.Answers) > 0:
			for _, a := range v.Answers {
				d.Answers = append(d.Answers, a.Answer)
			}
		case choice == approve:
			d.Approved = true
		case choice == reject:
			d.Reason = cmp.Or(v.Reasons[request.Call.ID], v.Reason)
		default:
			return nil, fmt.Errorf("%w: %s (call %s) needs approve or reject", transcript.ErrDecisions, request.Call.Name, request.Call.ID)
		}
		decisions = append(decisions, d)
	}
	return decisions, nil
}

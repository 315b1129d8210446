package frontdoor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

type question struct {
	Agent     string `json:"agent" jsonschema:"the agent, as name, namespace/name or namespace__NS__name"`
	Message   string `json:"message" jsonschema:"the request, with all the context that the agent needs"`
	ContextID string `json:"context_id,omitempty" jsonschema:"from an earlier reply, to go on with that conversation; leave it out to start a new one"`
}

type reply struct {
	Agent     string           `json:"agent"`
	ContextID string           `json:"context_id"`
	State     transcript.State `json:"state" jsonschema:"completed, waiting, working, failed or canceled"`
	Text      string           `json:"text" jsonschema:"the answer, what the agent waits for, or why it failed"`
}

func (d *Door) askAgent(ctx context.Context, request *mcp.CallToolRequest, in question) (*mcp.CallToolResult, reply, error) {
	ctx, done := withLimit(ctx)
	defer done()
	agent, err := d.find(ctx, in.Agent)
	if err != nil {
		return nil, reply{}, err
	}
	header := cmp.Or(request.Extra, &mcp.RequestExtra{}).Header
	// A call that comes back with the person's decisions has its first arguments, which may name no session.
	session := cmp.Or(request.Params.RequestState, in.ContextID)
	talk, err := d.Backend.Converse(agent, session, header)
	if err != nil {
		return nil, reply{}, err
	}
	local, _ := talk.(*conversation.Local)
	empty := strings.TrimSpace(in.Message) == ""
	if empty && (local == nil || session == "") {
		return nil, reply{}, errors.New("the message is empty")
	}
	var outcome *conversation.Outcome
	if session != "" {
		outcome, err = talk.Waiting(ctx)
		if err != nil {
			return nil, reply{}, errors.New(runtime.ForClient(err))
		}
	}
	message, send := next(outcome, request, in.Message)
	await := empty && request.Params.RequestState == ""
	if send || await {
		observe, stop := reportProgress(ctx, request, agent)
		if await {
			outcome, err = local.Await(ctx, observe)
		} else {
			outcome, err = talk.Send(ctx, message, observe)
		}
		stop()
		if err != nil && outcome == nil {
			return nil, reply{}, errors.New(runtime.ForClient(err))
		}
	}
	switch {
	case outcome == nil:
		return nil, reply{}, fmt.Errorf("the calls in context %s have been decided elsewhere; ask the agent how they went", session)
	case outcome.NeedsApproval() && !outcome.NeedsApprover() && canElicit(request) && (send || request.Params.RequestState == ""):
		return elicit(agent, outcome), reply{}, nil
	}
	out := reply{Agent: agent.ID(), ContextID: outcome.Session, State: outcome.State, Text: d.explain(agent, outcome, header)}
	if !send && !await {
		out.Text = "The message was not delivered. " + out.Text
	}
	return &mcp.CallToolResult{
		Content: []mcp.Content{&mcp.TextContent{Text: out.Text}, &mcp.TextContent{Text: "context_id: " + out.ContextID}},
		IsError: outcome.State != transcript.Completed && outcome.State != transcript.Waiting,
		// The SDK would leave this out of an error.
		StructuredContent: out,
	}, out, nil
}

// next returns what to send to a session, whose waiting turn may be nil, or false if the call cannot move it on.
func next(waiting *conversation.Outcome, request *mcp.CallToolRequest, text string) (conversation.Message, bool) {
	switch {
	case waiting == nil:
		return conversation.Message{Text: text}, request.Params.RequestState == ""
	case waiting.NeedsApproval() || request.Params.RequestState != "":
		decisions := elicited(waiting, request.Params.InputResponses)
		return conversation.Message{Task: waiting.Task, Decisions: decisions}, decisions != nil
	case len(waiting.Requests) == 0:
		return conversation.Message{Task: waiting.Task, Text: text}, true
	}
	answers := []string{text}
	if len(waiting.Questions()) > 1 {
		answers = slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	decisions, err := console.Answer(waiting, answers)
	return conversation.Message{Task: waiting.Task, Decisions: decisions}, err == nil
}

func (d *Door) explain(agent Agent, outcome *conversation.Outcome, header http.Header) string {
	var text strings.Builder
	printer := &console.Printer{Err: &text}
	printer.Requests(outcome.Requests)
	switch questions := len(outcome.Questions()); {
	case outcome.State == transcript.Failed:
		return "The agent failed: " + outcome.Error
	case outcome.State == transcript.Canceled:
		return "The turn was canceled."
	case outcome.State == transcript.Working:
		return "The server is restarting, and the agent goes on with the request. Do not repeat it: for the answer, send an empty message with the same context_id."
	case len(outcome.Requests) == 0:
		return outcome.Answer
	case questions == 1:
		printer.Note("Send the answer as the next message, with the same context_id.")
	case questions > 1:
		printer.Note("Send the answers as the next message, one to a line, with the same context_id.")
	default:
		printer.Note("This waits for a person's approval, which no message can give. Tell the user; do not decide for them.")
		printer.HowToAnswer(d.Command(agent, outcome, header), outcome)
	}
	return strings.TrimSpace(text.String())
}

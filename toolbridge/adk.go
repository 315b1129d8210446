package toolbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool"
	"google.golang.org/adk/v2/tool/toolconfirmation"
	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/runtime/transcript"
)

// A functionTool is an ADK tool that runs in this process.
type functionTool interface {
	tool.Tool
	Declaration() *genai.FunctionDeclaration
	Run(ctx agent.Context, args any) (map[string]any, error)
}

// FromADK returns an ADK function tool as a Tool. A confirmation that it asks for becomes an approval.
// It refuses a tool that is long-running, streams, or runs at the model's provider.
func FromADK(t tool.Tool) (*Tool, error) {
	function, ok := t.(functionTool)
	if !ok || function.Declaration() == nil {
		return nil, fmt.Errorf("ADK tool %q: %w: only function tools can be given to a Bridle agent", t.Name(), errors.ErrUnsupported)
	}
	if t.IsLongRunning() {
		return nil, fmt.Errorf("ADK tool %q: %w: it is long-running, and a Bridle agent takes no later result", t.Name(), errors.ErrUnsupported)
	}
	declaration := function.Declaration()
	schema, err := adkx.Schema(declaration)
	if err != nil {
		return nil, fmt.Errorf("ADK tool %q: its schema: %w", t.Name(), err)
	}
	return &Tool{
		Spec: &transcript.ToolSpec{Name: t.Name(), Description: declaration.Description, Schema: schema},
		Run: func(ctx context.Context, call *Call) Outcome {
			outcome, err := runADK(ctx, function, call)
			if err != nil {
				return Errorf("%s: %v", t.Name(), err)
			}
			return outcome
		},
	}, nil
}

type turnKey struct{}

// Invocation returns the turn as ADK sees it. Its id is the task's.
func (t *Turn) Invocation(ctx context.Context) (agent.InvocationContext, error) {
	ctx = context.WithValue(ctx, turnKey{}, t)
	if t == nil {
		return adkx.NewInvocation(ctx, adkx.Turn{})
	}
	name := path.Base(cmp.Or(t.Agent, t.App))
	return adkx.NewInvocation(ctx, adkx.Turn{App: t.App, Agent: name, User: t.Caller.User, Session: t.Session, Task: t.Task, Request: t.Request})
}

// TurnOf returns the turn that an ADK tool or toolset was called for, or nil outside a Bridle agent.
func TurnOf(ctx context.Context) *Turn {
	turn, _ := ctx.Value(turnKey{}).(*Turn)
	return turn
}

func runADK(ctx context.Context, function functionTool, call *Call) (Outcome, error) {
	arguments, err := adkx.Object(call.Arguments)
	if err != nil {
		return Outcome{}, fmt.Errorf("invalid arguments: %w", err)
	}
	invocation, err := call.Turn.Invocation(ctx)
	if err != nil {
		return Outcome{}, err
	}
	actions := &session.EventActions{}
	toolContext := agent.NewToolContext(invocation, call.ID, actions, confirmationOf(call))
	response, err := function.Run(toolContext, arguments)
	if asked, found := actions.RequestedToolConfirmations[toolContext.FunctionCallID()]; found {
		return ask(asked)
	}
	if err != nil {
		if message := panicMessage(err); message != "" {
			panic(message) // the runtime reports the call as one that may have run
		}
		return Outcome{}, err
	}
	outcome, err := outcomeOf(response)
	if err != nil {
		return Outcome{}, fmt.Errorf("the tool ran, but its result is not JSON: %w", err)
	}
	if err := checkActions(actions); err != nil {
		return Outcome{}, fmt.Errorf("the tool ran and returned %s, but: %w", transcript.Join(outcome.Result.Parts), err)
	}
	return outcome, nil
}

// panicMessage returns, without its stack, a panic that ADK has turned into an error. For any other error it is empty.
func panicMessage(err error) string {
	message, _, cut := strings.Cut(err.Error(), "\nstack: ")
	if !cut || !strings.HasPrefix(message, "panic in tool ") {
		return ""
	}
	return message
}

func confirmationOf(call *Call) *toolconfirmation.ToolConfirmation {
	switch {
	case len(call.Answers) > 0:
		return &toolconfirmation.ToolConfirmation{Confirmed: true, Payload: call.Answers[0]}
	case call.Approved:
		return &toolconfirmation.ToolConfirmation{Confirmed: true}
	}
	return nil
}

func ask(confirmation toolconfirmation.ToolConfirmation) (Outcome, error) {
	switch payload := confirmation.Payload.(type) {
	case nil:
		return Outcome{Ask: []transcript.Request{{Hint: adkx.Hint(confirmation)}}}, nil
	case []transcript.Question:
		return Outcome{Ask: []transcript.Request{{Questions: payload}}}, nil
	}
	return Outcome{}, adkx.Unsupported("confirmation with a payload, unless that is a []transcript.Question")
}

// outcomeOf undoes ADK's wrapping of a result that is no object.
func outcomeOf(response map[string]any) (Outcome, error) {
	if len(response) == 1 {
		switch result := response["result"].(type) {
		case string:
			return Text(result), nil
		case encodedJSON:
			return structured([]byte(result)), nil
		}
	}
	if response == nil {
		response = map[string]any{}
	}
	data, err := adkx.Marshal(response)
	return structured(data), err
}

// checkActions refuses what a tool asks of ADK's own loop.
func checkActions(actions *session.EventActions) error {
	switch {
	case actions.TransferToAgent != "":
		return adkx.Unsupported("transfer to another agent")
	case actions.Escalate:
		return adkx.Unsupported("escalation")
	case actions.SkipSummarization:
		return adkx.Unsupported("way to skip the model's next reply")
	}
	for key := range actions.StateDelta {
		if err := adkx.CheckStateKey(key); err != nil {
			return err
		}
	}
	return nil
}

package adk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/runner"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool/toolconfirmation"
	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// AgentTool returns an ADK agent as a source with one tool, which is named after the agent. config is that of ADK's
// runner. Each call has an ADK session of its own, which is deleted when the call ends.
//
// The confirmations that the agent's tools ask for become approvals. With a [SessionService] they can be given after
// a restart. ADK's own agenttool also works, through [Tools], but it drops confirmations and leaves those calls unrun.
func AgentTool(config runner.Config) (toolbridge.Source, error) {
	config.AutoCreateSession = false
	r, err := runner.New(config)
	if err != nil {
		return nil, err
	}
	schema, err := adkx.Marshal(&jsonschema.Schema{
		Type: "object", Properties: map[string]*jsonschema.Schema{"request": {Type: "string"}}, Required: []string{"request"},
	})
	if err != nil {
		return nil, err
	}
	t := &agentTool{config: config, runner: r}
	t.tool = &toolbridge.Tool{
		Spec: &transcript.ToolSpec{Name: config.Agent.Name(), Description: config.Agent.Description(), Schema: schema},
		Run:  t.call,
	}
	return t, nil
}

type agentTool struct {
	config runner.Config
	runner *runner.Runner
	tool   *toolbridge.Tool
}

func (t *agentTool) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: []*toolbridge.Tool{t.tool}}
}

func (t *agentTool) call(ctx context.Context, call *toolbridge.Call) toolbridge.Outcome {
	user := adkx.User(call.Turn.Caller.User)
	id := digest(call.Turn.SessionKey, call.Turn.Task, call.ID)
	outcome, err := t.run(ctx, user, id, call)
	if err != nil {
		outcome = toolbridge.Errorf("%s: %v", t.tool.Spec.Name, err)
	}
	if len(outcome.Ask) == 0 {
		// The result matters more than a session that is left behind.
		_ = t.config.SessionService.Delete(context.WithoutCancel(ctx), &session.DeleteRequest{AppName: t.config.AppName, UserID: user, SessionID: id})
	}
	return outcome
}

func (t *agentTool) run(ctx context.Context, user, id string, call *toolbridge.Call) (toolbridge.Outcome, error) {
	message := &genai.Content{Role: genai.RoleUser}
	for _, answer := range call.Answers {
		message.Parts = append(message.Parts, &genai.Part{FunctionResponse: &genai.FunctionResponse{
			ID: answer.Request.ID, Name: toolconfirmation.FunctionCallName, Response: map[string]any{"confirmed": answer.Decision.Approved},
		}})
	}
	if len(call.Answers) == 0 {
		var arguments struct {
			Request string `json:"request"`
		}
		if err := json.Unmarshal(call.Arguments, &arguments, transcript.Lenient()); err != nil || arguments.Request == "" {
			return toolbridge.Outcome{}, errors.New("request is required, as text")
		}
		message.Parts = []*genai.Part{{Text: arguments.Request}}
		if _, err := t.config.SessionService.Create(ctx, &session.CreateRequest{AppName: t.config.AppName, UserID: user, SessionID: id}); err != nil {
			return toolbridge.Outcome{}, err
		}
	}
	var answer string
	var asks []transcript.Request
	for event, err := range t.runner.Run(ctx, user, id, message, agent.RunConfig{}) {
		if err != nil {
			return toolbridge.Outcome{}, err
		}
		if event.ErrorCode != "" || event.ErrorMessage != "" {
			return toolbridge.Outcome{}, fmt.Errorf("%s: %s", event.ErrorCode, event.ErrorMessage)
		}
		asked, err := approvalsOf(event, id)
		if err != nil {
			return toolbridge.Outcome{}, err
		}
		asks = append(asks, asked...)
		switch text := textOf(event.Content); {
		case event.Partial:
		case text != "":
			answer = text
		case event.Output != nil:
			output, err := adkx.Marshal(event.Output)
			if err != nil {
				return toolbridge.Outcome{}, err
			}
			answer = string(output)
		}
	}
	if len(asks) > 0 {
		return toolbridge.Outcome{Ask: asks}, nil
	}
	return toolbridge.Text(answer), nil
}

// approvalsOf returns the confirmations that an event asks for. They are a remote agent's to the runtime,
// which shows the inner call and passes on a refusal too.
func approvalsOf(event *session.Event, sessionID string) (requests []transcript.Request, _ error) {
	for _, part := range partsOf(event.Content) {
		wait := part.FunctionCall
		if wait == nil || !slices.Contains(event.LongRunningToolIDs, wait.ID) {
			continue
		}
		if wait.Name != toolconfirmation.FunctionCallName {
			return nil, adkx.Unsupported(fmt.Sprintf("later result, which the call to %s waits for", wait.Name))
		}
		original, err := toolconfirmation.OriginalCallFrom(wait)
		if err != nil {
			return nil, err
		}
		call, err := fromFunctionCall(original)
		if err != nil {
			return nil, err
		}
		confirmation, _ := wait.Args["toolConfirmation"].(toolconfirmation.ToolConfirmation)
		if confirmation.Payload != nil {
			return nil, adkx.Unsupported("confirmation with a payload")
		}
		requests = append(requests, transcript.Request{
			ID: wait.ID, Call: call, Hint: adkx.Hint(confirmation), Remote: &transcript.Remote{TaskID: sessionID, ContextID: sessionID},
		})
	}
	return requests, nil
}

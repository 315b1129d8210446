package toolbridge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge/internal/identity"
	"github.com/bridle/bridle/toolbridge/internal/mcpclient"
)

const (
	cleanUpTime = 10 * time.Second
	rootHeader  = "x-kagent-root-context-id"
)

type remoteArguments struct {
	Request string `json:"request"`
}

// A remote is an agent that is called over A2A. It keeps nothing between calls but the agent's card.
type remote struct {
	config revision.RemoteAgent
	label  string
	policy *identity.Policy
	client *a2aclient.Client
}

func (b *Bridge) remoteAgent(config revision.RemoteAgent) *remote {
	return &remote{
		config: config, label: "remote agent " + config.Name, policy: b.policy(config.URL, config.Headers, nil),
		client: a2aclient.New(config.URL, &a2aclient.Options{MaxAnswerBytes: b.opts.MaxResultBytes}),
	}
}

func (r *remote) tool() *Tool {
	return &Tool{Run: r.run, Rejoin: r.rejoin, Origin: r.label + revision.Route([]string{r.config.URL}, r.config.Headers), Spec: &transcript.ToolSpec{
		Name: r.config.Name, Description: cmp.Or(r.config.Description, "Ask the agent "+r.config.Name+"."), Schema: SchemaOf[remoteArguments](),
	}}
}

func (r *remote) run(ctx context.Context, call *Call) Outcome {
	message, err := r.message(call)
	if err != nil {
		return Errorf("%s: %v", r.config.Name, err)
	}
	message.ID = messagePrefix(call.Turn) + message.ID
	accepted := call.Accepted
	observe := func(event a2a.Event) {
		if id := event.TaskInfo().TaskID; id != "" && accepted != nil {
			accepted(string(id))
			accepted = nil
		}
	}
	return r.exchange(ctx, call, message.ContextID, false, func(ctx context.Context) (*a2a.Task, error) {
		task, err := r.client.Send(ctx, message, observe)
		switch {
		case !errors.Is(err, a2aclient.ErrNotDelivered) || !blocked(err):
		case message.TaskID != "":
			observe(&a2a.Task{ID: message.TaskID})
			return r.afterRefusedAnswer(ctx, message.TaskID, call.Answers[0].Request, err)
		case r.cancelAbandoned(ctx, message.ContextID, call.Turn):
			return r.client.Send(ctx, message, observe)
		}
		return task, err
	})
}

// afterRefusedAnswer returns what has become of a task, which an approver or a timeout there may have moved on.
// If it still waits with what it asked, it is canceled, so that a call that the model is told did not run never does.
func (r *remote) afterRefusedAnswer(ctx context.Context, id a2a.TaskID, asked transcript.Request, refusal error) (*a2a.Task, error) {
	task, err := r.client.Await(ctx, id)
	if err != nil || !slices.ContainsFunc(r.outcome(task).Ask, func(request transcript.Request) bool { return request.ID == asked.ID }) {
		return task, err
	}
	if _, err := r.client.Cancel(ctx, id); err != nil {
		return task, fmt.Errorf("%s; its task could not be canceled: %w", refusal.Error(), err)
	}
	return task, refusal
}

func (r *remote) rejoin(ctx context.Context, call *Call, taskID string) Outcome {
	return r.exchange(ctx, call, "", true, func(ctx context.Context) (*a2a.Task, error) { return r.client.Await(ctx, a2a.TaskID(taskID)) })
}

// exchange gives await the call's credentials and time limit, and turns the task that it returns into an outcome.
func (r *remote) exchange(ctx context.Context, call *Call, contextID string, begun bool, await func(context.Context) (*a2a.Task, error)) Outcome {
	credentials := r.policy.For(call.Turn.Caller.Header)
	header, err := credentials.Header(ctx)
	if err != nil {
		return Outcome{Result: mcpclient.Failure(ctx, r.label, credentials.Redact(err.Error()), begun)}
	}
	addLineage(header, call.Turn)
	limit := cmp.Or(seconds(r.config.Timeout), math.MaxInt64)
	sending, cancel := context.WithTimeout(a2aclient.WithHeader(ctx, header), limit)
	defer cancel()
	task, err := await(a2aclient.WithKeep(sending, call.HandedOver))
	var outcome Outcome
	if err != nil {
		cause := credentials.Redact(err.Error())
		if sending.Err() != nil {
			cause = fmt.Sprintf("no answer in time (%v)", limit)
		}
		outcome.Result = mcpclient.Failure(ctx, r.label, cause, !errors.Is(err, a2aclient.ErrNotDelivered))
	} else {
		outcome = r.outcome(task)
		redactor := credentials.Redactor(call.Arguments)
		redactor.Result(&outcome.Result)
		redactor.RemoteRequests(outcome.Ask)
	}
	if task != nil {
		outcome.Result.RemoteSession = cmp.Or(task.ContextID, contextID)
	}
	return outcome
}

func (r *remote) withdraw(ctx context.Context, turn *Turn, task string) error {
	ctx, stop := context.WithTimeout(ctx, cleanUpTime)
	defer stop()
	credentials := r.policy.For(turn.Caller.Header)
	header, err := credentials.Header(ctx)
	if err == nil {
		addLineage(header, turn)
		_, err = r.client.Cancel(a2aclient.WithHeader(ctx, header), a2a.TaskID(task))
	}
	if err != nil {
		return fmt.Errorf("%s: %s", r.label, credentials.Redact(err.Error()))
	}
	return nil
}

// blocked reports whether a refusal may be for the state of a task on the same context.
func blocked(err error) bool {
	if status, ok := errors.AsType[*httpx.StatusError](err); ok {
		return status.Code == http.StatusBadRequest || status.Code == http.StatusConflict
	}
	return errors.Is(err, a2a.ErrInvalidParams) || errors.Is(err, a2a.ErrUnsupportedOperation)
}

// messagePrefix marks the messages that one of our tasks sends.
func messagePrefix(turn *Turn) string { return fmt.Sprintf("%.6x-", sha256.Sum256([]byte(turn.Task))) }

// cancelAbandoned cancels what an earlier task of ours left waiting, and reports whether there was any.
// That task ended while it waited, and the agent was not told or could not be reached.
func (r *remote) cancelAbandoned(ctx context.Context, contextID string, turn *Turn) (canceled bool) {
	ctx, stop := context.WithTimeout(ctx, cleanUpTime)
	defer stop()
	waiting, _ := r.client.Waiting(ctx, contextID) // the refusal is the error to report
	ours := func(m *a2a.Message) bool { return m != nil && strings.HasPrefix(m.ID, messagePrefix(turn)) }
	for _, task := range waiting {
		if len(task.History) > 0 && !slices.ContainsFunc(task.History, ours) {
			_, err := r.client.Cancel(ctx, task.ID)
			canceled = canceled || err == nil
		}
	}
	return canceled
}

// message returns the request, or the answers to what the agent asked.
func (r *remote) message(call *Call) (*a2a.Message, error) {
	if len(call.Answers) > 0 {
		waiting := call.Answers[0].Request.Remote
		if waiting == nil {
			return nil, errors.New("the answers name no task of the agent")
		}
		var decisions []transcript.Decision
		for _, answer := range call.Answers {
			decisions = append(decisions, answer.Decision)
		}
		message := a2awire.Respond(decisions)
		message.TaskID, message.ContextID = a2a.TaskID(waiting.TaskID), waiting.ContextID
		return message, nil
	}
	var arguments remoteArguments
	if json.Unmarshal(call.Arguments, &arguments, jsontext.AllowInvalidUTF8(true)) != nil || strings.TrimSpace(arguments.Request) == "" {
		return nil, errors.New(`the argument "request" must be a string that is not empty`)
	}
	message := a2a.NewMessage(a2a.MessageRoleUser, a2awire.TextPart(arguments.Request))
	// The context id is derived and not kept, so it is the same in any process.
	turn := call.Turn
	scope := []string{turn.App, turn.Caller.User, turn.Session, turn.SessionKey, turn.Thread, r.config.Name}
	if r.config.IsolateSessions {
		scope = append(scope, call.ID)
	}
	message.ContextID = uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%q", scope)).String()
	return message, nil
}

// addLineage adds kagent's headers, which say on whose behalf and in which conversation the agent is called.
func addLineage(header http.Header, turn *Turn) {
	root := turn.Session
	for name, values := range turn.Caller.Header {
		if strings.EqualFold(name, rootHeader) && len(values) > 0 {
			root = cmp.Or(values[0], root)
		}
	}
	for name, value := range map[string]string{
		"x-kagent-source": "agent", a2awire.HeaderUser: turn.Caller.User, "x-kagent-parent-context-id": turn.Session, rootHeader: root,
	} {
		// A client chooses its context id, which need not be fit for a header.
		if !httpguts.ValidHeaderFieldValue(value) {
			value = url.QueryEscape(value)
		}
		if value != "" && header.Get(name) == "" {
			header.Set(name, value)
		}
	}
}

func (r *remote) outcome(task *a2a.Task) Outcome {
	answer := a2awire.Answer(task)
	switch task.Status.State {
	case a2a.TaskStateCompleted:
		return Text(answer)
	case a2a.TaskStateInputRequired:
		requests, err := a2awire.ReadRequests(task.Status.Message)
		if err != nil {
			return Errorf("%s waits for input that cannot be given: %v", r.label, err)
		}
		if requests == nil {
			return Text(fmt.Sprintf("%s needs more input. Call it again with that. It says: %s", r.label, answer))
		}
		for i := range requests {
			requests[i].Remote = &transcript.Remote{TaskID: string(task.ID), ContextID: task.ContextID}
		}
		return Outcome{Ask: requests}
	}
	state := strings.ToLower(strings.TrimPrefix(string(task.Status.State), "TASK_STATE_"))
	return Errorf("%s ended in the state %s: %s", r.label, state, cmp.Or(answer, "it gave no reason"))
}

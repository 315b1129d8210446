package kagent

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A pod serves an agent of kagent 0.x. It keeps nothing of its own: the log of each session is in the controller,
// beside a copy of each task for the UI.
type pod struct {
	rt     *runtime.Runtime
	work   *a2atask.Group
	tasks  *a2atask.Transcript
	client *restClient
}

func newPod(controller *Controller, rt *runtime.Runtime, work *a2atask.Group) (*pod, error) {
	client, err := newRESTClient(controller)
	tasks := &a2atask.Transcript{Group: work, Layout: func() a2atask.Layout { return &podLayout{} }}
	return &pod{rt: rt, work: work, tasks: tasks, client: client}, err
}

// A visit is one request's hold on a chat.
type visit struct {
	*chat
	ctx     context.Context
	session a2atask.Session
	// last is the session's last turn, or nil.
	last *transcript.Turn
}

// visit brings a session up to date with its chat, to which kagent's own runtime may have added.
func (p *pod) visit(ctx context.Context, c *a2atask.Call, contextID string) (*visit, error) {
	c.Caller.User = cmp.Or(c.Caller.User, anonymous(contextID))
	v := &visit{chat: &chat{id: contextID, user: c.Caller.User}}
	v.ctx = v.attach(ctx)
	// Two users can each have a chat with the same id.
	session := p.rt.Session(runtime.Ref{Agent: c.Agent.ID(), ID: url.PathEscape(v.user) + "/" + contextID, User: v.user})
	v.session = a2atask.Session{Session: session, ContextID: contextID, Repin: true}
	var err error
	v.last, err = session.UpTo(v.ctx, runtime.Latest)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return nil, fromREST(err)
	}
	if turns := importEvents(v.foreign); len(turns) > 0 {
		err = session.Import(v.ctx, c.Agent, turns)
		// Another replica has imported them, or is in the middle of a turn that they cannot be put before.
		if err != nil && !errors.Is(err, snapshot.ErrConflict) && !errors.Is(err, runtime.ErrBusy) {
			return nil, fromREST(err)
		}
	}
	return v, nil
}

// visitTask returns the controller's copy of a task, and a visit to its chat.
func (p *pod) visitTask(ctx context.Context, c *a2atask.Call, contextID string, id a2a.TaskID) (*visit, *a2a.Task, error) {
	if contextID != "" {
		c.Caller.User = cmp.Or(c.Caller.User, anonymous(contextID))
	}
	stored, err := p.readTask(ctx, c.Caller.User, id)
	if err != nil {
		return nil, nil, err
	}
	if contextID != "" && contextID != stored.ContextID {
		return nil, nil, a2atask.Invalid("the task belongs to another context")
	}
	v, err := p.visit(ctx, c, stored.ContextID)
	return v, stored, err
}

func (p *pod) Send(ctx context.Context, c *a2atask.Call, message *a2a.Message, in runtime.Input, r *a2atask.Run) error {
	r.Recap()
	verdict, err := a2awire.ReadVerdict(in.Parts)
	switch {
	case err != nil:
		return err
	case message.TaskID != "":
		return p.answer(ctx, c, message, verdict, in, r)
	case verdict != nil || len(in.Decisions) > 0:
		return a2atask.Invalid("an answer needs the id of the task that waits for it")
	}
	v, err := p.visit(ctx, c, cmp.Or(message.ContextID, uuid.NewString()))
	if err != nil {
		return err
	}
	if v.missing {
		if err := p.createChat(v, c, in.Parts); err != nil {
			return err
		}
	}
	if v.last == nil || v.last.State().Final() || in.MessageID != "" && v.last.Started().MessageID == in.MessageID {
		return p.run(v, c, in, r)
	}
	// As in kagent, a message that names no task starts one, whatever the last one waits for.
	if v.last.State() == transcript.Waiting {
		p.withdraw(v, c)
		return p.run(v, c, in, r)
	}
	err = p.run(v, c, in, r)
	p.withdraw(v, c)
	return err
}

// withdraw cancels the last turn if it waits, and saves how it ended.
func (p *pod) withdraw(v *visit, c *a2atask.Call) {
	id, act := a2a.TaskID(v.last.Started().TaskID), p.tasks.Get
	if v.last.State() == transcript.Waiting {
		act = p.tasks.Cancel
	}
	if task, err := act(v.ctx, c, v.session, id); err == nil && task.Status.State.Terminal() {
		p.saveTask(v.user, task)
	}
}

func (p *pod) run(v *visit, c *a2atask.Call, in runtime.Input, r *a2atask.Run) error {
	in.Caller, in.ContextID, in.Repin = c.Caller, v.id, true
	defer p.saveRun(v.user, r)()
	return fromREST(p.tasks.Send(v.ctx, c, v.session, in, r))
}

// answer resumes the task that a message names. verdict is nil if the message has none.
func (p *pod) answer(ctx context.Context, c *a2atask.Call, message *a2a.Message, verdict *a2awire.Verdict, in runtime.Input, r *a2atask.Run) error {
	v, stored, err := p.visitTask(ctx, c, message.ContextID, message.TaskID)
	if err != nil {
		return err
	}
	turn, err := v.session.Task(v.ctx, in.TaskID)
	if errors.Is(err, runtime.ErrNotFound) && stored.Status.State == a2a.TaskStateInputRequired {
		task := p.abandon(v, stored, failedStatus(stored, "This was asked by another runtime, or in a chat that has been deleted, so nothing was run. Send your request again."))
		r.Conclude(task, nil)
		return nil
	} else if err != nil {
		return err
	}
	if turn.State().Final() {
		p.catchUp(v.user, stored, p.tasks.View(c, v.id, turn.Entries).Snapshot())
	}
	if verdict != nil {
		in.Decisions, err = decide(turn, verdict, in.MessageID)
		if err != nil {
			return err
		}
	}
	return p.run(v, c, in, r)
}

// decide binds a verdict to what the turn waits for as it arrives, so that it can never approve a later call.
func decide(turn *transcript.Turn, verdict *a2awire.Verdict, messageID string) ([]transcript.Decision, error) {
	resent := slices.IndexFunc(turn.Entries, func(e *transcript.Entry) bool { return e.Decided != nil && e.Decided.MessageID == messageID })
	switch {
	case resent >= 0 && messageID != "":
		return turn.Entries[resent].Decided.Decisions, nil
	case turn.Asked() == nil:
		return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task is not waiting for an answer")
	}
	return verdict.Decide(turn.Asked().Requests)
}

// abandon ends a task that no transcript has, so that the UI stops waiting for it.
func (p *pod) abandon(v *visit, stored *a2a.Task, status a2a.TaskStatus) *a2a.Task {
	task := *stored
	task.Status = status
	p.saveTask(v.user, &task)
	return &task
}

// createChat makes the chat of a caller that did not come through the UI.
func (p *pod) createChat(v *visit, c *a2atask.Call, parts []transcript.Part) error {
	const nameBytes = 20                                           // as in kagent
	text := strings.ReplaceAll(transcript.Join(parts), "\x00", "") // the controller's database cannot hold it
	name := textx.Cut(text, nameBytes)
	if name != text {
		name += "..."
	}
	type session struct {
		ID     string `json:"id"`
		User   string `json:"user_id"`
		Agent  string `json:"agent_ref"`
		Name   string `json:"name"`
		Source string `json:"source,omitzero"` // "agent" keeps a parent's call out of the UI's list
	}
	body := session{v.id, v.user, p.client.app, name, c.Caller.Header.Get("x-kagent-source")}
	err := p.client.repeat(v.ctx, request{method: http.MethodPost, path: []string{"api", "sessions"}, user: v.user, body: body})
	// The controller stores a deleted chat again, leaves it deleted, and fails to read it back.
	if status, ok := errors.AsType[*httpx.StatusError](err); ok && strings.HasPrefix(status.Text, "Failed to load created session") {
		return a2a.NewError(a2a.ErrInternalError, err.Error()+"; the id of a chat that was deleted cannot be used again")
	}
	return fromREST(err)
}

func (p *pod) Get(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	v, stored, err := p.visitTask(ctx, c, "", id)
	if err != nil {
		return nil, err
	}
	task, err := p.tasks.Get(v.ctx, c, v.session, id)
	if errors.Is(err, runtime.ErrNotFound) { // kagent's own runtime ran it
		return stored, nil
	}
	p.catchUp(v.user, stored, task)
	return task, err
}

func (p *pod) Watch(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2atask.Run, error) {
	v, stored, err := p.visitTask(ctx, c, "", id)
	if err != nil {
		return nil, err
	}
	r, err := p.tasks.Watch(v.ctx, c, v.session, id)
	if errors.Is(err, runtime.ErrNotFound) {
		r = a2atask.NewRun()
		p.work.Launch(r, func() error { r.Conclude(stored, nil); return nil })
	} else if err != nil {
		return nil, err
	}
	r.Recap()
	p.work.Go(func() {
		<-r.Done()
		p.catchUp(v.user, stored, r.Task())
	})
	return r, nil
}

func (p *pod) Cancel(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	v, stored, err := p.visitTask(ctx, c, "", id)
	if err != nil {
		return nil, err
	}
	task, err := p.tasks.Cancel(v.ctx, c, v.session, id)
	switch {
	case !errors.Is(err, runtime.ErrNotFound):
		p.catchUp(v.user, stored, task)
		return task, err
	case stored.Status.State.Terminal():
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, "the task has ended")
	}
	return p.abandon(v, stored, a2a.NewStatusUpdateEvent(stored, a2a.TaskStateCanceled, nil).Status), nil
}

func (*pod) List(context.Context, *a2atask.Call, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "kagent's controller lists a chat's tasks")
}

// anonymous is kagent's name for a caller that gives none.
func anonymous(contextID string) string { return "A2A_USER_" + contextID }

// fromREST makes a request that the controller refused the caller's mistake.
func fromREST(err error) error {
	if isRefused(err) {
		return a2a.NewError(a2a.ErrInvalidParams, err.Error())
	}
	return err
}

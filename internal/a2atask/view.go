package a2atask

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A View folds the entries of a turn into an A2A task, and says which events each one makes.
// The same entries always give the same task, ids included, so a stream and a later read agree.
type View struct {
	encoding a2awire.Encoding
	layout   Layout
	task     a2a.Task

	started  *transcript.Started
	asked    *transcript.Asked
	position time.Time         // of the latest entry; it strictly increases, as kagent's UI sorts by it
	agents   map[string]string // the subagent of each scope
	reasons  map[string]string // why a person denied each call
	replies  map[string]int    // how many each scope has had
	waits    int
	draft    strings.Builder // the streamed text of the root's next reply
	drafter  string          // the scope that streams it: the root's, or that of a subagent whose answer is relayed
	usage    usageByModel
	warnings []any
	clip     clipper
}

// A Layout decides where in a task the work of a turn is shown.
type Layout interface {
	// DraftArtifact returns the artifact, without parts, that the root's next reply streams into.
	DraftArtifact(v *View) *a2a.Artifact
	Reply(v *View, e *transcript.Entry) []a2a.Event
	Result(v *View, e *transcript.Entry) []a2a.Event
	// Answer shows the outcome of a turn that completed.
	Answer(v *View, e *transcript.Entry) []a2a.Event
}

// A Dialect is a Layout for clients that read neither streamed artifacts nor the HITL extension.
type Dialect interface {
	// Chunk returns what a client is sent for a piece of streamed text.
	Chunk(chunk *a2a.TaskArtifactUpdateEvent) a2a.Event
	// Ask returns the status message of a task that waits, and the events that come before it.
	Ask(v *View, e *transcript.Entry) (before []a2a.Event, message *a2a.Message)
}

// NewView returns the view of a task that has had these entries.
func NewView(encoding a2awire.Encoding, layout Layout, task a2a.TaskInfo, entries ...*transcript.Entry) *View {
	v := &View{
		encoding: encoding, layout: layout,
		task:   a2a.Task{ID: task.TaskID, ContextID: task.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}},
		agents: map[string]string{}, reasons: map[string]string{}, replies: map[string]int{},
	}
	for _, e := range entries {
		v.apply(e)
	}
	return v
}

// Snapshot returns the task so far, which later entries leave untouched.
func (v *View) Snapshot() *a2a.Task {
	task := v.task
	task.History, task.Artifacts = slices.Clip(task.History), slices.Clip(task.Artifacts)
	return &task
}

// Encoding returns how the task will travel.
func (v *View) Encoding() a2awire.Encoding { return v.encoding }

// Draft returns what has been streamed of the root's next reply.
func (v *View) Draft() string { return v.draft.String() }

// EndDraft notes that the root's reply is whole, so that the next text to be streamed starts another.
func (v *View) EndDraft() { v.draft.Reset() }

// opening returns the events that bring a new stream up to date.
func (v *View) opening() []a2a.Event {
	task := v.Snapshot()
	events := []a2a.Event{task}
	if len(v.replies) == 0 && task.Status.State == a2a.TaskStateWorking { // clients expect to see both states
		task.Status.State, events = a2a.TaskStateSubmitted, append(events, v.statusEvent())
	}
	if v.draft.Len() > 0 {
		events = append(events, v.chunk(v.draft.String(), false))
	}
	return events
}

func (v *View) apply(e *transcript.Entry) []a2a.Event {
	switch {
	case e.Started != nil:
		v.started = e.Started
		v.addUserMessage(e, e.Started.MessageID, e.Started.Parts)
		return v.SetStatus(e, a2a.TaskStateWorking, nil)
	case e.Delegated != nil:
		v.agents[e.Scope] = e.Delegated.Agent
	case e.Reply != nil:
		v.usage.add(e.Reply.Model, e.Reply.Usage)
		events := v.layout.Reply(v, e)
		v.replies[e.Scope]++
		if e.Scope == v.drafter && len(e.Reply.Calls) > 0 {
			v.EndDraft()
		}
		return events
	case e.Result != nil:
		return v.layout.Result(v, e)
	case e.Summary != nil:
		v.usage.add(e.Summary.Model, e.Summary.Usage)
	case e.Asked != nil:
		return v.ask(e)
	case e.Decided != nil:
		return v.decide(e)
	case e.Ended != nil:
		return v.end(e)
	}
	return nil
}

// stream adds a piece of the root's next reply.
func (v *View) stream(scope, text string) []a2a.Event {
	if text == "" || !v.ShowsText() {
		return nil
	}
	if scope != v.drafter {
		v.drafter = scope
		v.EndDraft()
	}
	appended := v.draft.Len() > 0
	v.draft.WriteString(text)
	return []a2a.Event{v.chunk(text, appended)}
}

func (v *View) chunk(text string, appended bool) *a2a.TaskArtifactUpdateEvent {
	artifact := v.layout.DraftArtifact(v)
	artifact.Parts = (a2a.ContentParts{a2awire.TextPart(text)})
	if !appended {
		artifact.SetMeta(a2awire.KeyTimeline, Timeline(time.Now()))
	}
	return &a2a.TaskArtifactUpdateEvent{TaskID: v.task.ID, ContextID: v.task.ContextID, Artifact: artifact, Append: appended}
}

// ShowsText reports whether the root's text is for display. With an output schema, only validated JSON is.
func (v *View) ShowsText() bool { return v.started.OutputSHA256 == "" }

// addUserMessage appends a message of the user's to the history.
func (v *View) addUserMessage(e *transcript.Entry, id string, parts []transcript.Part) *a2a.Message {
	message := &a2a.Message{Role: a2a.MessageRoleUser, Parts: v.encoding.Parts(v.clip.parts(parts))}
	v.moveStatusToHistory()
	v.task.History = append(v.task.History, v.Attach(e, cmp.Or(id, v.ID("user", v.waits)), message))
	return message
}

func (v *View) ask(e *transcript.Entry) (events []a2a.Event) {
	v.asked, v.waits = e.Asked, v.waits+1
	v.showWarnings(e)
	message := v.encoding.Ask(e.Asked.Requests)
	if dialect, ok := v.layout.(Dialect); ok {
		events, message = dialect.Ask(v, e)
	}
	return append(events, v.SetStatus(e, a2a.TaskStateInputRequired, v.Attach(e, v.ID("ask", v.waits), message))...)
}

func (v *View) decide(e *transcript.Entry) []a2a.Event {
	for _, d := range e.Decided.Decisions {
		if i := slices.IndexFunc(v.asked.Requests, func(r transcript.Request) bool { return r.ID == d.ID }); i >= 0 {
			v.reasons[v.asked.Requests[i].Call.ID] = d.Reason
		}
	}
	message, response := v.addUserMessage(e, e.Decided.MessageID, e.Decided.Parts), a2awire.Respond(e.Decided.Decisions)
	message.Extensions = response.Extensions
	message.SetMeta(a2awire.HITL, response.Metadata[a2awire.HITL])
	if e.Decided.ByApprover || e.Decided.Expired {
		message.SetMeta(a2awire.KeyDecidedBy, e.Decided.Who())
	}
	if len(message.Parts) == 0 {
		message.Parts = response.Parts
	}
	return v.SetStatus(e, a2a.TaskStateWorking, nil)
}

func (v *View) end(e *transcript.Entry) []a2a.Event {
	var events []a2a.Event
	var message *a2a.Message
	switch e.Ended.State {
	case transcript.Completed:
		events = v.layout.Answer(v, e)
	case transcript.Failed:
		text := cmp.Or(e.Ended.Message, string(e.Ended.Reason))
		if prefix := string(transcript.ReasonOutputInvalid) + ":"; e.Ended.Reason == transcript.ReasonOutputInvalid && !strings.HasPrefix(text, prefix) {
			text = prefix + " " + text // kagent's clients match it
		}
		message = v.Attach(e, v.ID("failure", 1), &a2a.Message{Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2awire.TextPart(text)}})
		message.SetMeta(a2awire.KeyReason, string(e.Ended.Reason))
	}
	v.draft.Reset()
	v.task.Metadata = v.usage.metadata()
	v.showWarnings(e)
	return append(events, v.SetStatus(e, State(e.Ended.State), message)...)
}

// showWarnings adds those of an entry that brings the task to rest to the task's metadata.
func (v *View) showWarnings(e *transcript.Entry) {
	for _, warning := range e.Warnings {
		if !slices.Contains(v.warnings, any(warning)) {
			v.warnings = append(v.warnings, warning)
		}
	}
	if len(v.warnings) > 0 {
		v.task.Metadata = maps.Clone(v.task.Metadata) // snapshots share it
		v.task.SetMeta(a2awire.KeyWarnings, slices.Clip(v.warnings))
	}
}

// SetStatus moves the task to a state. As A2A has it, the message of the status before goes into the history.
func (v *View) SetStatus(e *transcript.Entry, state a2a.TaskState, message *a2a.Message) []a2a.Event {
	v.moveStatusToHistory()
	at := e.Time.UTC()
	v.task.Status = a2a.TaskStatus{State: state, Message: message, Timestamp: &at}
	return []a2a.Event{v.statusEvent()}
}

func (v *View) statusEvent() *a2a.TaskStatusUpdateEvent {
	return &a2a.TaskStatusUpdateEvent{TaskID: v.task.ID, ContextID: v.task.ContextID, Status: v.task.Status, Metadata: v.task.Metadata}
}

func (v *View) moveStatusToHistory() {
	if message := v.task.Status.Message; message != nil {
		v.task.History, v.task.Status.Message = append(v.task.History, message), nil
	}
}

// Publish adds a finished artifact to the task.
func (v *View) Publish(artifact *a2a.Artifact) *a2a.TaskArtifactUpdateEvent {
	v.task.Artifacts = append(v.task.Artifacts, artifact)
	return &a2a.TaskArtifactUpdateEvent{TaskID: v.task.ID, ContextID: v.task.ContextID, Artifact: artifact, LastChunk: true}
}

// Attach makes a message part of the task.
func (v *View) Attach(e *transcript.Entry, id string, message *a2a.Message) *a2a.Message {
	message.ID, message.TaskID, message.ContextID = id, v.task.ID, v.task.ContextID
	v.SetOrigin(e, message)
	return message
}

// SetOrigin records when, and by which subagent, a message or artifact was made.
func (v *View) SetOrigin(e *transcript.Entry, item a2a.MetadataCarrier) {
	v.position = v.position.Add(time.Nanosecond)
	if e.Time.After(v.position) {
		v.position = e.Time
	}
	item.SetMeta(a2awire.KeyTimeline, Timeline(v.position))
	if agent := cmp.Or(e.Agent, v.agents[e.Scope]); agent != "" {
		item.SetMeta(a2awire.KeyAgent, agent)
	}
	if e.Scope != "" {
		item.SetMeta(a2awire.KeyScope, e.Scope)
	}
}

// Timeline has all nine digits, so that positions also sort as text.
func Timeline(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000000Z") }

// ID names the nth message or artifact of a kind.
func (v *View) ID(kind string, n int) string {
	return v.started.TaskID + "-" + kind + "-" + strconv.Itoa(n)
}

func (v *View) ReplyID(scope string) string          { return v.ID("reply"+scope, v.replies[scope]+1) }
func (v *View) ResultID(r *transcript.Result) string { return v.ID("result"+r.CallID, 1) }

func (v *View) CallParts(calls []transcript.Call) a2a.ContentParts {
	parts := make(a2a.ContentParts, len(calls))
	for i, call := range calls {
		parts[i] = v.encoding.CallPart(v.clip.call(call))
	}
	return parts
}

func (v *View) ResultPart(r *transcript.Result) *a2a.Part {
	return v.encoding.ResultPart(v.clip.result(r), v.reasons[r.CallID])
}

// OutputPart holds the validated answer of an agent with an output schema.
func (v *View) OutputPart(output transcript.JSON) *a2a.Part {
	part := v.encoding.Parts([]transcript.Part{{Data: output, MediaType: "application/json"}})[0]
	part.SetMeta(a2awire.KeyOutputSHA256, v.started.OutputSHA256)
	return part
}

// State returns the A2A name of a state.
func State(state transcript.State) a2a.TaskState {
	switch state {
	case transcript.Waiting:
		return a2a.TaskStateInputRequired
	case transcript.Completed:
		return a2a.TaskStateCompleted
	case transcript.Failed:
		return a2a.TaskStateFailed
	case transcript.Canceled:
		return a2a.TaskStateCanceled
	}
	return a2a.TaskStateWorking
}

// AtRest reports whether nothing runs in this state.
func AtRest(state a2a.TaskState) bool { return state.Terminal() || state == a2a.TaskStateInputRequired }

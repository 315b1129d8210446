package kagenttest

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
)

// A Session is one conversation of kagent's, with the tasks stored for it.
type Session struct {
	ID, ContextID string

	controller *Controller
	uid        string

	// Guarded by controller.mu.
	tasks     map[string]*storedTask
	order     []*storedTask // oldest first
	upgraded  bool          // its actor may fetch a bundle, once
	last      *storedTask   // the newest task, and the only one that can be active
	dispatch  string        // the send in flight that no save has accepted yet
	unsettled bool
	strict    bool // a dispatch id is refused once a save has accepted it
	saves     []Save
}

// A Save is a write that the controller took. The event of a snapshot is the task.
type Save struct {
	Event a2a.Event
	State a2a.TaskState
}

// Saves returns the Session's writes so far, in order and without repeats.
func (s *Session) Saves() []Save {
	s.controller.mu.Lock()
	defer s.controller.mu.Unlock()
	return slices.Clone(s.saves)
}

// RefuseSpentDispatch makes every save check its dispatch id. kagent's source checks only those that open a turn.
func (s *Session) RefuseSpentDispatch() {
	s.controller.mu.Lock()
	defer s.controller.mu.Unlock()
	s.strict = true
}

type storedTask struct {
	latest     *a2a.Task // what the runtime reads
	published  *a2a.Task // what clients read; lags while a boundary is unsettled
	version    int64
	receipts   map[int64]receipt // by expected version
	boundaries []int64
}

// A receipt lets a repeated request get its first result.
type receipt struct {
	digest  [sha256.Size]byte
	version int64
}

// A write is a CreateTask, which expects version 0, or an UpdateTask.
type write struct {
	request  proto.Message
	task     *a2apb.Task
	expected int64
	event    *a2apb.StreamResponse
	dispatch *string
}

func waiting(state a2a.TaskState) bool {
	return state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}

func quiescent(state a2a.TaskState) bool { return state.Terminal() || waiting(state) }

func (s *Session) write(w write) (proto.Message, error) {
	task, event, err := w.decode()
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if task.ContextID != s.ContextID {
		return nil, status.Error(codes.FailedPrecondition, "the context is not the session's")
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(w.request)
	if err != nil {
		return nil, err
	}
	digest, stored := sha256.Sum256(encoded), s.tasks[string(task.ID)]
	if stored != nil && stored.receipts[w.expected].digest == digest {
		return &controllerpb.SaveResponse{Version: stored.receipts[w.expected].version}, nil
	}
	if err := s.admit(w, task, stored); err != nil {
		return nil, err
	}
	if stored == nil {
		submitted := &a2a.Task{ID: task.ID, ContextID: task.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}
		stored = &storedTask{latest: submitted, published: submitted, receipts: map[int64]receipt{}}
	}
	before := stored.latest.Status.State
	task.History, err = transition(stored.latest, task, event)
	if err != nil {
		return nil, err
	}
	if w.dispatch != nil && *w.dispatch == s.dispatch && (w.expected == 0 || waiting(before) && before != task.Status.State) {
		s.dispatch = ""
	}
	s.controller.version += 3 // versions are opaque, and skip
	stored.latest, stored.version = task, s.controller.version
	stored.receipts[w.expected] = receipt{digest, stored.version}
	s.unsettled = quiescent(task.Status.State) && before != task.Status.State
	if s.unsettled {
		stored.boundaries = append(stored.boundaries, stored.version)
	} else {
		stored.published = task
	}
	s.file(stored)
	s.saves = append(s.saves, Save{Event: event, State: task.Status.State})
	return &controllerpb.SaveResponse{Version: stored.version}, nil
}

// file makes a task the Session's newest.
func (s *Session) file(stored *storedTask) {
	id := string(stored.latest.ID)
	if s.tasks[id] == nil {
		s.order = append(s.order, stored)
	}
	s.tasks[id], s.last = stored, stored
}

func (w write) decode() (*a2a.Task, a2a.Event, error) {
	if w.task.GetId() == "" || w.task.GetContextId() == "" || (w.dispatch != nil && uuid.Validate(*w.dispatch) != nil) {
		return nil, nil, a2a.NewError(a2a.ErrInvalidParams, "a task needs id and context_id, and dispatch_id must be a UUID or unset")
	}
	task, err := pbconv.FromProtoTask(w.task)
	if err != nil || w.event == nil {
		return task, task, err
	}
	event, err := pbconv.FromProtoStreamResponse(w.event)
	return task, event, err
}

// admit applies the rules that do not depend on the event.
func (s *Session) admit(w write, task *a2a.Task, stored *storedTask) error {
	dispatch := ""
	if w.dispatch != nil {
		dispatch = *w.dispatch
	}
	opensTurn := stored == nil || waiting(stored.latest.Status.State)
	switch {
	case w.expected == 0 && stored != nil:
		return status.Error(codes.AlreadyExists, "the task was created with other content")
	case w.expected != 0 && stored == nil:
		return status.Error(codes.NotFound, "no such task")
	case stored != nil && stored.version != w.expected:
		return status.Error(codes.Aborted, "stale version")
	case stored != nil && stored.latest.Status.State.Terminal():
		return status.Error(codes.FailedPrecondition, "the task is terminal")
	case (opensTurn || s.strict) && dispatch != "" && dispatch != s.dispatch:
		return status.Error(codes.FailedPrecondition, "the dispatch has lapsed")
	case s.dispatch != "" && dispatch != s.dispatch:
		return status.Error(codes.FailedPrecondition, "a send is in flight, and the save lacks its dispatch id")
	case s.unsettled:
		return status.Error(codes.FailedPrecondition, "an earlier boundary is unsettled")
	case stored == nil && s.last != nil && !s.last.latest.Status.State.Terminal():
		return status.Error(codes.Aborted, "the session has another active task")
	}
	for _, other := range s.controller.sessions {
		if other != s && other.tasks[string(task.ID)] != nil {
			return status.Error(codes.AlreadyExists, "another session has this task id, so the gateway could not route it")
		}
	}
	return nil
}

// transition checks that event turns before into after, history aside, and returns the history that results.
func transition(before, after *a2a.Task, event a2a.Event) ([]*a2a.Message, error) {
	result, err := a2aevent.ApplyShallowUpdate(before, event)
	if err != nil {
		return nil, status.Error(codes.Unknown, err.Error())
	}
	if event.TaskInfo() != after.TaskInfo() || !proto.Equal(withoutHistory(result), withoutHistory(after)) {
		return nil, status.Error(codes.Unknown, "the task is not the result of the event")
	}
	var added []*a2a.Message
	switch e := event.(type) {
	case *a2a.Task:
		added = e.History
	case *a2a.Message:
		added = []*a2a.Message{before.Status.Message, e}
	case *a2a.TaskStatusUpdateEvent:
		added = append([]*a2a.Message{before.Status.Message}, after.History[max(0, len(after.History)-1):]...)
	}
	history := slices.Clone(before.History)
	for _, message := range added {
		switch {
		case message == nil:
		case message.ID == "":
			return nil, status.Error(codes.InvalidArgument, "a message needs an id")
		case cmp.Or(message.TaskID, after.ID) != after.ID || cmp.Or(message.ContextID, after.ContextID) != after.ContextID:
			return nil, status.Error(codes.Unknown, "a message belongs to another task or context")
		case !slices.ContainsFunc(history, func(m *a2a.Message) bool { return m.ID == message.ID }):
			history = append(history, message)
		}
	}
	return history, nil
}

func withoutHistory(task *a2a.Task) *a2apb.Task {
	bare := *task
	bare.History = nil
	wire, _ := pbconv.ToProtoTask(&bare) // it came from protobuf
	return wire
}

func (s *Session) get(id string) (proto.Message, error) {
	stored := s.tasks[id]
	if stored == nil {
		return nil, status.Error(codes.NotFound, "no such task")
	}
	task, err := pbconv.ToProtoTask(stored.latest)
	return &controllerpb.GetTaskResponse{Stored: &controllerpb.StoredTask{Task: task, Version: stored.version}}, err
}

func (s *Session) list(r *a2apb.ListTasksRequest) (proto.Message, error) {
	size := int(cmp.Or(r.GetPageSize(), 50))
	after, err := base64.RawURLEncoding.DecodeString(r.GetPageToken())
	if r == nil || err != nil || size < 1 || size > 100 || cmp.Or(r.GetContextId(), s.ContextID) != s.ContextID {
		return nil, status.Error(codes.InvalidArgument, "want a request with the session's context, a page token of ours, and a size of 1 to 100")
	}
	rest := s.order[slices.Index(s.order, s.tasks[string(after)])+1:]
	page := &a2a.ListTasksResponse{PageSize: size, TotalSize: len(s.order)}
	if len(rest) > size {
		rest, page.NextPageToken = rest[:size], base64.RawURLEncoding.EncodeToString([]byte(rest[size-1].published.ID))
	}
	for _, stored := range rest {
		task := *stored.published
		if !r.GetIncludeArtifacts() {
			task.Artifacts = nil
		}
		if r.HistoryLength != nil {
			task.History = task.History[max(0, len(task.History)-int(r.GetHistoryLength())):]
		}
		page.Tasks = append(page.Tasks, &task)
	}
	result, err := pbconv.ToProtoListTasksResponse(page)
	return &controllerpb.ListTasksResponse{Result: result}, err
}

func (s *Session) settle(r *controllerpb.SettleTaskRequest) (proto.Message, error) {
	stored := s.tasks[r.GetTaskId()]
	switch {
	case r.GetVersion() <= 0:
		return nil, status.Error(codes.InvalidArgument, "version must be above 0")
	case stored == nil || !slices.Contains(stored.boundaries, r.GetVersion()):
		return nil, status.Error(codes.Aborted, "that version is no boundary")
	case r.GetVersion() == stored.version && stored == s.last:
		stored.published, s.unsettled = stored.latest, false
	}
	return &controllerpb.SettleTaskResponse{}, nil
}

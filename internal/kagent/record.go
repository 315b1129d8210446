package kagent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/internal/retry"
)

const (
	// A Session is blocked until its task is settled, so the last steps are tried long enough to outlast
	// a restart of the controller.
	persistFor   = 10 * time.Minute
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// maxFaults is how often the controller may fail on one result before the result is taken for the cause.
	maxFaults = 6
	// maxRecord leaves room for the rest of a request to the controller.
	maxRecord = MaxMessage - 64<<10
)

// A taskStore is the part of a Client that a record uses.
type taskStore interface {
	CreateTask(ctx context.Context, task *a2apb.Task, dispatch string) (int64, error)
	UpdateTask(ctx context.Context, task *a2apb.Task, version int64, event *a2apb.StreamResponse, dispatch string) (int64, error)
	GetTask(ctx context.Context, id string) (*controllerpb.StoredTask, error)
	SettleTask(ctx context.Context, id string, version int64) error
}

// A record is one task in kagent's TaskStore. It is not safe for concurrent use.
type record struct {
	store    taskStore
	id       a2a.TaskID
	dispatch string
	version  int64
	unsure   bool // a save failed, and may have landed all the same
}

func (r *record) read(ctx context.Context) (*a2a.Task, error) {
	stored, err := r.store.GetTask(ctx, string(r.id))
	if err != nil {
		return nil, err
	}
	r.version, r.unsure = stored.GetVersion(), false
	return pbconv.FromProtoTask(stored.GetTask())
}

// save stores a task: as the result of an event or, if that is nil, as a snapshot.
func (r *record) save(ctx context.Context, task *a2a.Task, event a2a.Event) error {
	wire, update, err := encodeSave(task, event)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	var version int64
	if r.version == 0 {
		version, err = r.store.CreateTask(ctx, wire, r.dispatch)
	} else {
		version, err = r.store.UpdateTask(ctx, wire, r.version, update, r.dispatch)
	}
	r.unsure = err != nil
	if err == nil {
		r.version = version
	}
	return err
}

// encodeSave keeps a save within the controller's limit. A snapshot loses its oldest artifacts. The result of an
// event must keep them, and loses the history, which the controller has.
func encodeSave(task *a2a.Task, event a2a.Event) (wire *a2apb.Task, update *a2apb.StreamResponse, err error) {
	wire, err = pbconv.ToProtoTask(task)
	if err != nil {
		return nil, nil, err
	}
	if event != nil {
		update, err = pbconv.ToProtoStreamResponse(event)
		if proto.Size(wire)+proto.Size(update) > maxRecord {
			wire.History = nil
		}
		return wire, update, err
	}
	for size := proto.Size(wire); size > maxRecord && len(wire.Artifacts) > 1; wire.Artifacts = wire.Artifacts[1:] {
		size -= proto.Size(wire.Artifacts[0])
	}
	return wire, nil, nil
}

// saveAnswer stores the answer to a waiting task, and then sets the task working.
func (r *record) saveAnswer(ctx context.Context, waiting *a2a.Task, answer *a2a.Message) error {
	task := *waiting
	task.History = slices.Clone(task.History)
	for _, message := range []*a2a.Message{task.Status.Message, answer} {
		if message != nil && !slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m.ID == message.ID }) {
			task.History = append(task.History, message)
		}
	}
	if err := r.save(ctx, &task, answer); err != nil {
		return err
	}
	working := a2a.NewStatusUpdateEvent(&task, a2a.TaskStateWorking, nil)
	task.Status = working.Status
	return r.save(ctx, &task, working)
}

// saveProgress stores a task that is still working.
func (r *record) saveProgress(ctx context.Context, task *a2a.Task) error {
	if r.unsure {
		if _, err := r.read(ctx); err != nil {
			return err
		}
	}
	return r.saveAccepted(ctx, task)
}

// saveAccepted stores a snapshot of a task whose message has been accepted. The dispatch id has then done its work,
// and it lapses when the caller leaves, which must not cost the turn its result.
func (r *record) saveAccepted(ctx context.Context, task *a2a.Task) error {
	err := r.save(ctx, task, nil)
	if status.Code(err) == codes.FailedPrecondition && r.dispatch != "" {
		r.dispatch = ""
		return r.save(ctx, task, nil)
	}
	return err
}

// saveBoundary stores a task that has come to rest, and returns what the controller then holds. That is a
// failure if the controller refuses the task itself, since one that is left working would block its Session.
func (r *record) saveBoundary(ctx context.Context, task *a2a.Task) (*a2a.Task, error) {
	var refusal error
	faults, unblocked, replaced := 0, false, false
	err := persist(ctx, func() error {
		if tried := r.version; r.unsure {
			stored, err := r.read(ctx)
			if err != nil {
				return err
			}
			if state := stored.Status.State; state.Terminal() || state == task.Status.State {
				task = stored
				return nil
			}
			// A wait that its process did not get to settle blocks every later save.
			if status.Code(refusal) == codes.FailedPrecondition && a2atask.AtRest(stored.Status.State) && !unblocked {
				refusal, unblocked = nil, true
				_ = r.settle(ctx) // if that was not the cause, the save is refused again
			}
			if refusal != nil && r.version == tried {
				task = &a2a.Task{ID: task.ID, ContextID: task.ContextID, Status: failedStatus(task, "the result could not be saved: "+refusal.Error())}
				if !replaced { // the calls that people have seen stay, unless that is refused too
					task.Artifacts, replaced = stored.Artifacts, true
				}
			}
		}
		err := r.saveAccepted(ctx, task)
		refusal = nil
		if isFault(err) {
			faults++
		}
		if err != nil && (!mayHaveLanded(err) || faults > maxFaults) {
			refusal = err
		}
		return err
	})
	return task, err
}

func failedStatus(task *a2a.Task, text string) a2a.TaskStatus {
	message := a2a.NewMessageForTask(a2a.MessageRoleAgent, task, a2awire.TextPart(text))
	message.SetMeta(a2awire.KeyTimeline, a2atask.Timeline(time.Now()))
	return a2a.NewStatusUpdateEvent(task, a2a.TaskStateFailed, message).Status
}

// settle publishes the boundary. The process may be frozen before it returns.
func (r *record) settle(ctx context.Context) error {
	var err error
	unreached := persist(ctx, func() error {
		err = r.store.SettleTask(ctx, string(r.id), r.version)
		if mayHaveLanded(err) {
			return err
		}
		return nil
	})
	if unreached != nil {
		return unreached
	}
	return err
}

// mayHaveLanded reports whether a call failed without the controller having refused it.
func mayHaveLanded(err error) bool { return Transient(err) || isFault(err) }

// isFault reports whether the controller itself failed, as it does while its database is down.
func isFault(err error) bool {
	code := status.Code(err)
	return code == codes.Unknown || code == codes.Internal
}

// persist repeats a step until it succeeds, or the controller says that the task is gone or not ours.
func persist(ctx context.Context, step func() error) error {
	waits, waited := retry.Backoff(firstBackoff, maxBackoff), time.Duration(0)
	for {
		err := step()
		code := status.Code(err)
		wait := waits.NextBackOff()
		// Waits are added up, since the clock jumps when a snapshot is restored.
		waited += wait
		if err == nil || code == codes.NotFound || isForbidden(code) || waited > persistFor {
			return err
		}
		if ended := retry.Sleep(ctx, wait); ended != nil {
			return errors.Join(err, ended)
		}
	}
}

func isForbidden(code codes.Code) bool {
	return code == codes.Unauthenticated || code == codes.PermissionDenied
}

// fromController gives a failed call the A2A error that kagent's gateway expects. An internal error tells it
// that a message which was not stored can be sent again.
func fromController(err error) error {
	kind := a2a.ErrInternalError
	switch code := status.Code(err); {
	case code == codes.NotFound:
		kind = a2a.ErrTaskNotFound
	case code == codes.InvalidArgument || code == codes.FailedPrecondition:
		kind = a2a.ErrInvalidParams
	case isForbidden(code):
		kind = a2a.ErrUnauthorized
	}
	return a2a.NewError(kind, err.Error())
}

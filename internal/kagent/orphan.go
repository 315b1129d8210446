package kagent

import (
	"context"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// maxLateSaves is how often a save that the dead process had under way may outdate the version that was read.
const maxLateSaves = 3

// An orphan is the task that was working when the last process over this data died. It blocks the Session,
// and the gateway sends nothing to a Session that is blocked.
type orphan struct {
	mu     sync.Mutex
	sought bool // set before this process runs a turn, so that it never takes its own for one
	id     a2a.TaskID
}

// Recover implements a2atask.Recoverer.
func (a *actor) Recover(agent *revision.Revision) { a.settleOrphan(agent, "") }

// settleOrphan ends the orphan, if there is one. It runs at start-up and, in case that failed, before each send,
// whose dispatch id the controller then wants. Over the empty data of the golden boot it calls nobody.
func (a *actor) settleOrphan(agent *revision.Revision, dispatch string) {
	a.orphan.mu.Lock()
	defer a.orphan.mu.Unlock()
	if !a.orphan.sought {
		a.orphan.sought, a.orphan.id = true, a.workingTask(agent)
	}
	if a.orphan.id == "" {
		return
	}
	e := a.newExecution(&a2atask.Call{Agent: agent}, a.orphan.id, nil)
	e.record.dispatch = dispatch
	defer e.client.Disconnect()
	err := e.settleOnce(a.work.Life)
	for range maxLateSaves {
		if status.Code(err) == codes.Aborted {
			err = e.settleOnce(a.work.Life)
		}
	}
	if err != nil && status.Code(err) != codes.NotFound {
		a.work.Logger.Warn("the task of an earlier process was not settled", "task", a.orphan.id, "error", err)
		return
	}
	a.orphan.id = ""
}

// workingTask returns the id of the last turn if it has neither ended nor come to wait.
// A log that cannot be read is left for the next turn to report.
func (a *actor) workingTask(agent *revision.Revision) a2a.TaskID {
	turn, err := a.session(agent).UpTo(a.work.Life, runtime.Latest)
	if err != nil || turn.State() != transcript.Working {
		return ""
	}
	return a2a.TaskID(turn.Started().TaskID)
}

// settleOnce is reconcile without becoming the active execution and without retries, since a send may be waiting for it.
func (e *execution) settleOnce(ctx context.Context) error {
	stored, err := e.record.read(ctx)
	if err == nil && !a2atask.AtRest(stored.Status.State) {
		err = e.record.save(ctx, e.outcome(stored, false), nil)
	}
	if err != nil {
		return err
	}
	err = e.client.SettleTask(ctx, string(e.record.id), e.record.version)
	if stored.Status.State.Terminal() && status.Code(err) == codes.Aborted {
		return nil // the controller ended the task itself, as it does when it reverts a Session
	}
	return err
}

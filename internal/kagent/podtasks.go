package kagent

import (
	"context"
	stdjson "encoding/json"
	"net/http"
	"sync"

	a2alegacy "github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/a2atask"
)

// readTask returns the controller's copy of a task.
func (p *pod) readTask(ctx context.Context, user string, id a2a.TaskID) (*a2a.Task, error) {
	var reply envelope[*a2alegacy.Task]
	err := p.client.repeat(ctx, request{method: http.MethodGet, path: []string{"api", "tasks", string(id)}, user: user, reply: &reply})
	if isRefused(err) || err == nil && reply.Data == nil {
		return nil, a2a.NewError(a2a.ErrTaskNotFound, "kagent's controller has no such task of this user")
	} else if err != nil {
		return nil, err
	}
	return a2av0.ToV1Task(reply.Data)
}

// saveTask replaces the controller's copy of a task, which is what a reloaded page shows. The transcript is the
// record, so a save that fails stops nothing, and the next request for the task makes up for it.
func (p *pod) saveTask(user string, task *a2a.Task) {
	body, err := stdjson.Marshal(a2av0.FromV1Task(task))
	if err == nil {
		err = p.client.repeat(p.work.Life, request{method: http.MethodPost, path: []string{"api", "tasks"}, user: user, body: jsontext.Value(body)})
	}
	if err != nil {
		p.work.Logger.Warn("a task was not saved, so a reloaded page will not show it", "task", task.ID, "error", err)
	}
}

// saveRun saves a run's task as it begins, as it goes and before it is shown at rest, until stop is called.
func (p *pod) saveRun(user string, r *a2atask.Run) (stop func()) {
	var saving sync.Mutex // a save replaces the task, so none may overtake a later one
	r.BeforeShowing(func(task *a2a.Task) {
		saving.Lock()
		defer saving.Unlock()
		p.saveTask(user, task)
	})
	return r.OnProgress(p.work, func() {
		saving.Lock()
		defer saving.Unlock()
		if task := r.Task(); task != nil && !a2atask.AtRest(task.Status.State) {
			p.saveTask(user, task)
		}
	})
}

// catchUp saves a task that has ended without its copy being told, as when its pod died.
func (p *pod) catchUp(user string, stored, task *a2a.Task) {
	if task != nil && task.Status.State.Terminal() && task.Status.State != stored.Status.State {
		p.saveTask(user, task)
	}
}

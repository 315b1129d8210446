package a2aserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/inbox"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// heldPoll is how often a subscriber to a held task asks whether it has begun.
	heldPoll = time.Second
	// heldReaders is how many held tasks a listing reads at once.
	heldReaders = 8
)

// heldTask is the task of posts that wait in their session's inbox.
func heldTask(contextID string, batch *inbox.Batch) *a2a.Task {
	status := a2a.TaskStatus{State: a2a.TaskStateSubmitted, Timestamp: new(batch.Updated)}
	if batch.Canceled {
		status.State = a2a.TaskStateCanceled
	}
	return &a2a.Task{ID: a2a.TaskID(batch.TaskID), ContextID: contextID, Status: status}
}

// heldGroup starts the marks of a caller's held tasks, so that a listing finds them without reading anyone else's.
func heldGroup(c *a2atask.Call) string {
	return fmt.Sprintf("%.8x/", sha256.Sum256(fmt.Appendf(nil, "%q %s", c.Agent.ID(), c.Caller.User)))
}

// sendHeld starts the oldest posts in a held task's inbox, if their session is free.
func (s *Server) sendHeld(ctx context.Context, taskID string, _ time.Duration) (done bool, _ error) {
	box := inbox.Of(s.rt.Store(), taskID)
	held, err := box.Read(ctx)
	if err != nil || held.Task(taskID) == nil {
		return err == nil, err
	}
	oldest := held[0].TaskID
	ref, begun, err := s.rt.FindTask(ctx, oldest)
	agent := s.served(ref.Agent)
	switch {
	case errors.Is(err, runtime.ErrNotFound): // the session has been deleted
	case err != nil, agent == nil:
		return false, err
	case begun == nil:
		session := s.rt.Session(ref)
		if free, err := isFree(ctx, session); err != nil || !free { // the batch stays open to later posts
			return false, err
		}
		batch, err := box.Close(ctx, oldest)
		if err != nil || batch == nil {
			return false, err
		}
		in := runtime.Input{Post: &runtime.Post{Digests: batch.Digests, TaskID: oldest, Canceled: batch.Canceled}}
		for _, text := range batch.Texts {
			in.Parts = append(in.Parts, transcript.Part{Text: text})
		}
		_, err = s.startPost(runtime.WithAccount(ctx, batch.Account), session, agent, in, func() {})
		if errors.Is(err, runtime.ErrOccupied) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	defer s.held.Wake(sidelog.SessionKey(taskID)) // the turn may have ended already
	return oldest == taskID, box.Remove(ctx, oldest)
}

// isFree reports whether a session's last turn has ended. Reading it as a task closes or resumes one that was cut.
func isFree(ctx context.Context, session *runtime.Session) (bool, error) {
	last, err := session.UpTo(ctx, runtime.Latest)
	if err == nil && last.State() == transcript.Working {
		last, err = session.Task(ctx, last.Started().TaskID)
	}
	return err == nil && last.State().Final(), err
}

// ownTask returns ErrNotFound unless a task is the caller's. It returns the task only while that is held.
func (s *Server) ownTask(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	session, err := s.rt.SessionOfTask(ctx, c.Agent.ID(), c.Caller.User, string(id))
	if err != nil {
		return nil, err
	}
	// A batch leaves the inbox only once it is in the session, so in this order it cannot be missed.
	held, err := inbox.Of(s.rt.Store(), string(id)).Read(ctx)
	if err != nil {
		return nil, err
	}
	_, turn, err := s.rt.FindTask(ctx, string(id))
	switch {
	case err != nil, turn != nil:
		return nil, err
	case held.Task(string(id)) == nil:
		return nil, fmt.Errorf("task %.100q: %w", id, runtime.ErrNotFound)
	}
	return heldTask(session.Ref().ID, held.Task(string(id))), nil
}

// heldTasks returns the caller's held tasks that a listing asks for.
func (s *Server) heldTasks(ctx context.Context, c *a2atask.Call, request *a2a.ListTasksRequest) ([]*a2a.Task, error) {
	if !slices.Contains([]a2a.TaskState{a2a.TaskStateUnspecified, a2a.TaskStateSubmitted, a2a.TaskStateCanceled}, request.Status) {
		return nil, nil
	}
	prefix := heldGroup(c)
	if request.ContextID != "" {
		prefix += s.rt.Session(runtime.Ref{Agent: c.Agent.ID(), ID: request.ContextID}).Key()
	}
	names, err := s.held.Marked(ctx, prefix)
	if err != nil {
		return nil, err
	}
	tasks := make([]*a2a.Task, len(names))
	var reading errgroup.Group
	reading.SetLimit(heldReaders)
	for i, name := range names {
		reading.Go(func() (err error) {
			tasks[i], err = s.ownTask(ctx, c, a2a.TaskID(path.Base(name)))
			if errors.Is(err, runtime.ErrNotFound) || runtime.IsDamage(err) {
				return nil
			}
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(tasks, func(task *a2a.Task) bool { return task == nil }), nil
}

// unlessHeld calls act, which knows only the tasks that have begun, and returns the task instead if it is held.
func (s *Server) unlessHeld(ctx context.Context, c *a2atask.Call, id a2a.TaskID, act func() error) (held *a2a.Task, err error) {
	err = act()
	if s.opts.Kagent != nil || !errors.Is(err, runtime.ErrNotFound) {
		return nil, err
	}
	held, err = s.ownTask(ctx, c, id)
	if err != nil || held != nil {
		return held, err
	}
	return nil, act() // it has just begun
}

func (s *Server) getTask(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (task *a2a.Task, err error) {
	held, err := s.unlessHeld(ctx, c, id, func() (err error) {
		task, err = s.tasks.Get(ctx, c, id)
		return err
	})
	return cmp.Or(held, task), err
}

func (s *Server) cancelTask(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (task *a2a.Task, err error) {
	held, err := s.unlessHeld(ctx, c, id, func() (err error) {
		task, err = s.tasks.Cancel(ctx, c, id)
		return err
	})
	if held == nil {
		return task, err
	}
	batch, err := inbox.Of(s.rt.Store(), string(id)).Cancel(ctx, string(id))
	switch {
	case err != nil:
		return nil, err
	case batch == nil || !batch.Canceled:
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, "the task is about to begin: cancel it again once it has")
	}
	return heldTask(held.ContextID, batch), nil
}

// watchTask is Watch. For a task that is held it calls show, and waits until the task has begun.
// If show returns false, or the task is canceled before that, both results are nil.
func (s *Server) watchTask(ctx context.Context, c *a2atask.Call, id a2a.TaskID, show func(*a2a.Task) bool) (r *a2atask.Run, _ error) {
	for shown := false; ; shown = true {
		if shown { // Watch refuses a task that has ended, which this subscriber is yet to see
			legacy := *c
			legacy.Version = a2av0.Version
			c = &legacy
		}
		held, err := s.unlessHeld(ctx, c, id, func() (err error) {
			r, err = s.tasks.Watch(ctx, c, id)
			return err
		})
		switch {
		case held == nil:
			return r, err
		case held.Status.State.Terminal():
			show(held)
			return nil, nil
		case !shown && !show(held):
			return nil, nil
		case s.draining.Err() != nil:
			return nil, runtime.ErrShutdown
		}
		if err := retry.Sleep(ctx, heldPoll); err != nil {
			return nil, err
		}
	}
}

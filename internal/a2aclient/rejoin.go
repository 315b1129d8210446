package a2aclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
)

const (
	// A task whose stream has ended is asked for at intervals that grow from the first to the second.
	firstPoll, slowestPoll = 50 * time.Millisecond, 2 * time.Second
	// pollTimeout bounds the wait for a task, and for a subscription's next event.
	pollTimeout = 30 * time.Second
	// pollPatience is how long an agent may be away, as it is while it restarts.
	pollPatience = time.Minute
)

// A Rejoined is the task as it stands after a gap in its events. A reply that was being streamed may begin again.
type Rejoined struct{ *a2a.Task }

// rejoin follows a task whose stream has ended, until it ends or waits. It gets the task, and subscribes while that works.
// The result is always a task that it got, since not every agent's subscription makes up for what was missed.
func (conn *connection) rejoin(ctx context.Context, task *a2a.Task, progress *progress, observe func(a2a.Event)) (*a2a.Task, error) {
	show := func(event a2a.Event) error {
		if err := progress.apply(event); err != nil || observe == nil {
			return err
		}
		if snapshot, ok := event.(*a2a.Task); ok {
			event = Rejoined{snapshot}
		}
		observe(event)
		return nil
	}
	waits, heard := retry.Backoff(firstPoll, slowestPoll), time.Now()
	for subscribes := conn.card.Capabilities.Streaming; ; {
		if err := retry.Sleep(ctx, waits.NextBackOff()); err != nil {
			return task, err
		}
		once, cancel := context.WithTimeout(ctx, pollTimeout)
		latest, err := conn.GetTask(once, &a2a.GetTaskRequest{ID: task.ID})
		cancel()
		if err != nil && (time.Since(heard) > pollPatience || permanent(err)) {
			return task, fmt.Errorf("lost touch with task %s: %w", task.ID, httpx.Cause(err))
		}
		if err != nil {
			continue
		}
		task = latest
		if err := show(task); err != nil || settled(task) {
			return task, err
		}
		if subscribes {
			start := time.Now()
			err = conn.subscribe(ctx, task.ID, show)
			if errors.Is(err, ErrTooLarge) {
				return task, err
			}
			subscribes = !permanent(err)
			if time.Since(start) > slowestPoll {
				waits.Reset()
			}
		}
		heard = time.Now()
	}
}

// subscribe shows a task's events up to the one with which it ends or waits. It hangs up on a stream that stays quiet.
func (conn *connection) subscribe(ctx context.Context, id a2a.TaskID, show func(a2a.Event) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	quiet := time.AfterFunc(pollTimeout, hangUp)
	defer quiet.Stop()
	for event, err := range conn.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
		if err != nil || settles(event) {
			return httpx.Cause(err)
		}
		if err := show(event); err != nil {
			return err
		}
		quiet.Reset(pollTimeout)
	}
	return nil
}

func settles(event a2a.Event) bool {
	switch event := event.(type) {
	case *a2a.Task:
		return settled(event)
	case *a2a.TaskStatusUpdateEvent:
		return settled(&a2a.Task{Status: event.Status})
	}
	return false
}

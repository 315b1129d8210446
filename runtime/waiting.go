package runtime

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// errWaiting means that an agent can go no further until a person has answered, or another process has taken over.
var errWaiting = errors.New("waiting for a person")

// answers is, by the id of the paused call, what a resumed turn was told and what it is yet to ask.
type answers struct {
	given map[string][]toolbridge.Answer
	held  map[string][]transcript.Request
	// askedAt is when the wait began.
	askedAt time.Time
}

func answersOf(asked *transcript.Asked, decided *transcript.Decided) answers {
	a := answers{given: map[string][]toolbridge.Answer{}, held: map[string][]transcript.Request{}}
	for _, request := range asked.Requests {
		a.given[request.Paused()] = append(a.given[request.Paused()], toolbridge.Answer{Request: request, Decision: decided.On(request)})
	}
	for _, request := range asked.Held {
		a.held[request.Paused()] = append(a.held[request.Paused()], request)
	}
	return a
}

func isLocalApproval(request transcript.Request) bool {
	return request.Remote == nil && len(request.Questions) == 0
}

// ask notes what a call needs from a person. The turn waits once nothing else can run.
func (t *turn) ask(requests []transcript.Request) {
	t.asksMu.Lock()
	defer t.asksMu.Unlock()
	t.asks = append(t.asks, requests...)
}

// callIDs returns the ids of the turn's calls, in order.
func (t *turn) callIDs(log *transcript.Log) (ids []string) {
	for i := t.startIndex; i < log.Len(); i++ {
		if label := log.Label(i); label.Kind == transcript.KindReply {
			ids = append(ids, label.IDs...)
		}
	}
	return ids
}

// asked picks what one message can ask: all our own approvals, or else what a single call wants.
func (t *turn) asked() *transcript.Asked {
	order := map[string]int{}
	_ = t.log.Read(func(log *transcript.Log) error { // labels need no decoding, so nothing fails
		for i, id := range t.callIDs(log) {
			order[id] = i
		}
		return nil
	})
	slices.SortStableFunc(t.asks, func(a, b transcript.Request) int { return order[a.Paused()] - order[b.Paused()] })

	now := isLocalApproval
	if !slices.ContainsFunc(t.asks, now) {
		now = func(request transcript.Request) bool { return request.Paused() == t.asks[0].Paused() }
	}
	asked := &transcript.Asked{}
	for _, request := range t.asks {
		if now(request) {
			asked.Requests = append(asked.Requests, request)
		} else {
			asked.Held = append(asked.Held, request)
		}
	}
	asked = restrict(asked, time.Now().UTC(), t.rt.configsOf(t.compiled)...)
	if err := t.session.markExpiry(context.WithoutCancel(t.ctx), asked); err != nil {
		t.logger.Warn("a wait will not expire by itself until a server restarts", "error", err)
	}
	return asked
}

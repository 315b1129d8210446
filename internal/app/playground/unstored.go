package playground

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// rememberedTurns is how many turns keep what is unstored.
const rememberedTurns = 64

// A sighting is what this process has seen of a turn, and its transcript does not hold.
type sighting struct {
	// warnings reach the transcript only when the turn ends or waits.
	warnings []string
	// retry announces the next attempt of a model's request, which is due at retryAt.
	retry   string
	retryAt time.Time
	// drafts has, by its row's key, each reply that is being streamed or was cut off.
	drafts map[string]draft
	// unanswered has, by scope, a request that is under way or has failed. The runtime can rebuild only those that got a reply.
	unanswered map[string]*sentRequest
}

// A draft is what has been streamed of a reply.
type draft struct {
	text, reasoning string
	forUser         bool
}

type sentRequest struct {
	model   string
	request model.Request
}

// unstored keeps a turn's sighting up to date.
type unstored struct {
	mu               sync.Mutex
	seen             sighting
	streams          map[string]*stream // by scope
	following, ended bool
}

// A stream is an agent's next reply to a call.
type stream struct {
	replies         int // before this one
	text, reasoning strings.Builder
}

func newUnstored() *unstored {
	return &unstored{seen: sighting{drafts: map[string]draft{}, unanswered: map[string]*sentRequest{}}}
}

// seenOf returns a copy of a turn's sighting, which is empty if the turn was not followed here.
func (s *Server) seenOf(task string) sighting {
	u, found := s.unstored.Get(task)
	if !found {
		return sighting{}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	seen := u.seen
	seen.drafts, seen.unanswered = maps.Clone(seen.drafts), maps.Clone(seen.unanswered)
	return seen
}

// beginFollowing reports whether the caller is to add the turn's events, from the first.
func (u *unstored) beginFollowing() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.following || u.ended {
		return false
	}
	u.following, u.streams = true, map[string]*stream{}
	clear(u.seen.drafts)
	return true
}

func (u *unstored) endFollowing() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.following = false
}

func (u *unstored) add(event runtime.Event) {
	u.mu.Lock()
	defer u.mu.Unlock()
	seen := &u.seen
	switch entry, delta := event.Entry, event.Delta; {
	case event.RetryIn > 0:
		seen.retry, seen.retryAt = event.Warning, time.Now().Add(event.RetryIn)
		return
	case event.Warning != "":
		seen.warnings = append(seen.warnings, event.Warning)
		return
	case delta != nil:
		s := u.streamOf(delta.Scope)
		s.text.WriteString(delta.Text)
		s.reasoning.WriteString(delta.Reasoning)
		seen.drafts[replyKey(delta.Scope, s.replies)] = draft{s.text.String(), s.reasoning.String(), delta.ForUser()}
	case entry == nil || entry.Beat != nil:
		return
	case entry.Reply != nil:
		replies := u.streamOf(entry.Scope).replies
		delete(seen.drafts, replyKey(entry.Scope, replies))
		u.streams[entry.Scope] = &stream{replies: replies + 1}
	case entry.Ended != nil:
		u.ended = true
	}
	if time.Now().After(seen.retryAt) { // any sooner, this is another agent's progress
		seen.retry = ""
	}
}

func (u *unstored) streamOf(scope string) *stream {
	if u.streams[scope] == nil {
		u.streams[scope] = &stream{}
	}
	return u.streams[scope]
}

func (u *unstored) setRequest(scope string, sent *sentRequest) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.seen.unanswered[scope] = sent
}

// unstoredKey is the context key of a function that returns the turn's *unstored.
type unstoredKey struct{}

// Observe wraps runtime.Options.Models, so that the page can show a request that has had no reply.
func Observe(models func(*revision.Model) (model.Model, error)) func(*revision.Model) (model.Model, error) {
	return func(config *revision.Model) (model.Model, error) {
		inner, err := models(config)
		if err != nil {
			return nil, err
		}
		return observed{inner, modelName(config)}, nil
	}
}

type observed struct {
	inner model.Model
	name  string
}

func (o observed) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	ofTurn, ours := ctx.Value(unstoredKey{}).(func() *unstored)
	if !ours {
		return o.inner.Generate(ctx, request, stream)
	}
	u, sent := ofTurn(), &sentRequest{o.name, *request}
	sent.request.Messages = slices.Clone(request.Messages)
	u.setRequest(request.Scope, sent)
	reply, err := o.inner.Generate(ctx, request, stream)
	if err == nil {
		u.setRequest(request.Scope, nil)
	}
	return reply, err
}

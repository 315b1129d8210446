// Package adkx implements the interfaces that ADK expects of its host: a session, and the invocation around a tool call.
package adkx

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/adk/v2/session"
)

// A Session is an ADK session in memory. It is safe for concurrent use.
type Session struct {
	app, user, id string

	mu      sync.RWMutex
	state   map[string]any
	events  []*session.Event
	updated time.Time
}

// NewSession returns a session that owns state and events.
func NewSession(app, user, id string, state map[string]any, events []*session.Event, updated time.Time) *Session {
	return &Session{app: app, user: user, id: id, state: state, events: events, updated: updated}
}

// ID implements session.Session.
func (s *Session) ID() string { return s.id }

// AppName implements session.Session.
func (s *Session) AppName() string { return s.app }

// UserID implements session.Session.
func (s *Session) UserID() string { return s.user }

// State implements session.Session.
func (s *Session) State() session.State { return state{s} }

// Events implements session.Session.
func (s *Session) Events() session.Events {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return events(s.events)
}

// LastUpdateTime implements session.Session.
func (s *Session) LastUpdateTime() time.Time {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.updated
}

// Add appends an event and changes the state by delta.
func (s *Session) Add(event *session.Event, delta map[string]any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.state, delta)
	s.events = append(s.events, event)
	s.updated = event.Timestamp
}

type state struct{ *Session }

func (s state) Get(key string) (any, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	value, found := s.state[key]
	if !found {
		return nil, session.ErrStateKeyNotExist
	}
	return value, nil
}

func (s state) Set(key string, value any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state[key] = value
	return nil
}

func (s state) All() iter.Seq2[string, any] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.All(maps.Clone(s.state))
}

type events []*session.Event

func (e events) All() iter.Seq[*session.Event] { return slices.Values(e) }
func (e events) Len() int                      { return len(e) }

func (e events) At(i int) *session.Event {
	if i < 0 || i >= len(e) {
		return nil
	}
	return e[i]
}

package adk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/adk/v2/platform"
	"google.golang.org/adk/v2/session"

	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/snapshot"
)

// SessionService returns ADK's session service on a store, which Bridle's own sessions may share.
//
// An event is durable when AppendEvent returns. That fails with snapshot.ErrConflict if another writer has changed the
// session since it was read. App and user state have logs of their own, which are written just after the event.
// Values come back as encoding/json decodes them, and a session that does not exist is snapshot.ErrNotFound.
func SessionService(store snapshot.Store) session.Service { return &service{store} }

type service struct{ store snapshot.Store }

// An opening is the first record of a session's log. Each later one is an event.
type opening struct {
	App     string         `json:"app"`
	User    string         `json:"user"`
	ID      string         `json:"id"`
	Created time.Time      `json:"created"`
	State   map[string]any `json:"state,omitempty"`
}

type storedSession struct {
	*adkx.Session
	mu   sync.Mutex
	head snapshot.Head
}

func appPrefix(app string) string        { return "adk/sessions/" + digest(app) + "/" }
func userPrefix(app, user string) string { return appPrefix(app) + digest(user) + "/" }

func sessionKey(app, user, id string) (string, error) {
	if app == "" || user == "" || id == "" {
		return "", fmt.Errorf("a session needs an app name, a user id and an id, not %q, %q and %q", app, user, id)
	}
	return userPrefix(app, user) + digest(id), nil
}

func (s *service) Create(ctx context.Context, request *session.CreateRequest) (*session.CreateResponse, error) {
	id := cmp.Or(request.SessionID, platform.NewUUID(ctx))
	key, err := sessionKey(request.AppName, request.UserID, id)
	if err != nil {
		return nil, err
	}
	record, err := json.Marshal(opening{request.AppName, request.UserID, id, platform.Now(ctx), only(request.State, isOwn)})
	if err != nil {
		return nil, err
	}
	tail, err := s.store.Read(ctx, key, snapshot.Head{})
	if err != nil {
		return nil, err
	}
	if len(tail.Records) > 0 {
		return nil, fmt.Errorf("session %q already exists: %w", id, snapshot.ErrConflict)
	}
	tail.Records = [][]byte{record}
	tail.Head, err = s.store.Append(ctx, key, tail.Head, tail.Records)
	if err != nil {
		return nil, fmt.Errorf("creating session %q: %w", id, err)
	}
	if err := s.share(ctx, request.AppName, request.UserID, request.State); err != nil {
		return nil, err
	}
	created, err := s.open(ctx, tail, func([]*session.Event) []*session.Event { return nil })
	if err != nil {
		return nil, err
	}
	return &session.CreateResponse{Session: created}, nil
}

func (s *service) Get(ctx context.Context, request *session.GetRequest) (*session.GetResponse, error) {
	key, err := sessionKey(request.AppName, request.UserID, request.SessionID)
	if err != nil {
		return nil, err
	}
	tail, err := s.store.Read(ctx, key, snapshot.Head{})
	if err != nil {
		return nil, err
	}
	if len(tail.Records) == 0 {
		return nil, fmt.Errorf("session %q: %w", request.SessionID, snapshot.ErrNotFound)
	}
	found, err := s.open(ctx, tail, func(events []*session.Event) []*session.Event {
		if request.NumRecentEvents > 0 {
			events = events[max(0, len(events)-request.NumRecentEvents):]
		}
		return slices.DeleteFunc(events, func(event *session.Event) bool { return event.Timestamp.Before(request.After) })
	})
	if err != nil {
		return nil, err
	}
	return &session.GetResponse{Session: found}, nil
}

// open decodes a session's log. Its state comes from all events, whichever of them show keeps.
func (s *service) open(ctx context.Context, tail snapshot.Tail, show func([]*session.Event) []*session.Event) (*storedSession, error) {
	var opened opening
	if err := json.Unmarshal(tail.Records[0], &opened); err != nil {
		return nil, fmt.Errorf("%w: %w", snapshot.ErrCorrupt, err)
	}
	state, err := s.shared(ctx, opened.App, opened.User)
	if err != nil {
		return nil, err
	}
	maps.Copy(state, opened.State)
	var events []*session.Event
	updated := opened.Created
	for _, record := range tail.Records[1:] {
		event := &session.Event{}
		if err := json.Unmarshal(record, event); err != nil {
			return nil, fmt.Errorf("session %q: %w: %w", opened.ID, snapshot.ErrCorrupt, err)
		}
		maps.Copy(state, only(event.Actions.StateDelta, isOwn))
		events = append(events, event)
		updated = event.Timestamp
	}
	return &storedSession{Session: adkx.NewSession(opened.App, opened.User, opened.ID, state, show(events), updated), head: tail.Head}, nil
}

func (s *service) List(ctx context.Context, request *session.ListRequest) (*session.ListResponse, error) {
	if request.AppName == "" {
		return nil, errors.New("listing sessions needs an app name")
	}
	prefix := appPrefix(request.AppName)
	if request.UserID != "" {
		prefix = userPrefix(request.AppName, request.UserID)
	}
	sessions := []session.Session{}
	for info, err := range s.store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		tail, err := s.store.Read(ctx, info.Key, snapshot.Head{})
		if err != nil {
			return nil, err
		}
		if len(tail.Records) == 0 {
			continue
		}
		found, err := s.open(ctx, tail, func([]*session.Event) []*session.Event { return nil })
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, found)
	}
	slices.SortFunc(sessions, func(a, b session.Session) int {
		return cmp.Or(strings.Compare(a.UserID(), b.UserID()), strings.Compare(a.ID(), b.ID()))
	})
	return &session.ListResponse{Sessions: sessions}, nil
}

func (s *service) Delete(ctx context.Context, request *session.DeleteRequest) error {
	key, err := sessionKey(request.AppName, request.UserID, request.SessionID)
	if err != nil {
		return err
	}
	tail, err := s.store.Read(ctx, key, snapshot.Head{})
	if err != nil {
		return err
	}
	return s.store.Delete(ctx, key, tail.Head)
}

func (s *service) AppendEvent(ctx context.Context, to session.Session, event *session.Event) error {
	stored, ok := to.(*storedSession)
	if !ok || event == nil {
		return fmt.Errorf("AppendEvent needs an event and a session of this service, not a %T", to)
	}
	if event.Partial {
		return nil
	}
	key, err := sessionKey(stored.AppName(), stored.UserID(), stored.ID())
	if err != nil {
		return err
	}
	lasting := *event
	lasting.Actions.StateDelta = only(event.Actions.StateDelta, func(key string) bool { return !strings.HasPrefix(key, session.KeyPrefixTemp) })
	record, err := json.Marshal(&lasting)
	if err != nil {
		return err
	}
	stored.mu.Lock()
	defer stored.mu.Unlock()
	head, err := s.store.Append(ctx, key, stored.head, [][]byte{record})
	if err != nil {
		return fmt.Errorf("session %q: %w", stored.ID(), err)
	}
	stored.head = head
	stored.Add(&lasting, event.Actions.StateDelta)
	return s.share(ctx, stored.AppName(), stored.UserID(), event.Actions.StateDelta)
}

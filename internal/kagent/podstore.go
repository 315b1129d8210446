package kagent

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/snapshot"
)

const (
	// maxOutage is how long a commit waits for the controller, which is enough for a restart of it or its database.
	maxOutage     = 2 * time.Minute
	maxOutageWait = time.Second
)

// A chat is the controller's session that a request is for. It reaches the store in the request's context,
// since a store's key is only a hash of it.
type chat struct {
	id, user string

	// The last read of the store sets these.
	missing bool
	foreign []*event // what another runtime has added since our last commit
}

type chatKey struct{}

func (c *chat) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, chatKey{}, c)
}

func chatOf(ctx context.Context) (*chat, error) {
	c, ok := ctx.Value(chatKey{}).(*chat)
	if !ok {
		return nil, errors.New("kagent's controller keeps the sessions, and serves them only to a request that came through it")
	}
	return c, nil
}

// A podStore keeps each session's log among the events of its chat in a 0.x controller.
//
// The controller has no conditional write, but it refuses a second event with the same id. Each commit is one event,
// and names the id of the next: of the writers that hold the same head, one succeeds.
type podStore struct {
	// Store holds the blobs. A pod always runs its own revision, so no other needs them.
	snapshot.Store
	client *restClient
}

// A position is the head of a log.
type position struct {
	next string // the id that the next commit must have
	// since is a time of the controller's before which the last commit was not stored. Empty is the start of time.
	since string
}

func (c *chat) position(head snapshot.Head) position {
	if head == (snapshot.Head{}) {
		return position{next: uuid.NewSHA1(uuid.NameSpaceURL, []byte("bridle:"+c.id)).String()}
	}
	next, since, _ := strings.Cut(head.Position, " ")
	return position{next, since}
}

func (p position) head() snapshot.Head { return snapshot.Head{Position: p.next + " " + p.since} }

// A row is an event as the controller keeps it.
type row struct {
	ID      string    `json:"id"`
	Data    string    `json:"data"`
	Created time.Time `json:"created_at,omitzero"`
}

func (s *podStore) rows(ctx context.Context, c *chat, since string) ([]row, error) {
	query := url.Values{"user_id": {c.user}, "limit": {"-1"}, "order": {"asc"}}
	if since != "" {
		query.Set("after", since)
	}
	var reply envelope[struct {
		Events []row `json:"events"`
	}]
	err := s.client.repeat(ctx, request{method: http.MethodGet, path: []string{"api", "sessions", c.id}, query: query, user: c.user, reply: &reply})
	return reply.Data.Events, err
}

func (s *podStore) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	c, err := chatOf(ctx)
	if err != nil {
		return snapshot.Tail{}, err
	}
	at, isStart := c.position(after), after == snapshot.Head{}
	rows, err := s.rows(ctx, c, at.since)
	c.missing, c.foreign = isNotFound(err), nil
	if c.missing {
		return snapshot.Tail{Reset: !isStart}, nil
	} else if err != nil {
		return snapshot.Tail{}, err
	}

	events, indexes, last := make([]*event, len(rows)), make(map[string]int, len(rows)), -1
	for i, row := range rows {
		events[i], indexes[row.ID] = readEvent(row), i
		if commit := events[i].commit(); commit != nil && commit.Next == at.next {
			last = i
		}
	}
	if last < 0 && !isStart { // the chat was deleted and its id used again
		tail, err := s.Read(ctx, key, snapshot.Head{})
		tail.Reset = true
		return tail, err
	}
	var tail snapshot.Tail
	for i, found := indexes[at.next]; found; i, found = indexes[at.next] {
		commit := events[i].commit()
		if commit == nil {
			return snapshot.Tail{}, fmt.Errorf("event %s of the chat: %w", at.next, snapshot.ErrCorrupt)
		}
		delete(indexes, at.next)
		tail.Records, at.next, last = append(tail.Records, commit.Records...), commit.Next, i
	}
	if last >= 0 {
		// The controller returns what is later than the time that it is given, to the microsecond.
		at.since = rows[last].Created.Add(-time.Millisecond).UTC().Format(time.RFC3339Nano)
		tail.Head = at.head()
	}
	c.foreign = slices.DeleteFunc(events[last+1:], func(e *event) bool { return e.commit() != nil })
	return tail, nil
}

func (s *podStore) Append(ctx context.Context, _ string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	c, err := chatOf(ctx)
	if err != nil {
		return snapshot.Head{}, err
	}
	at, next := c.position(after), uuid.NewString()
	rows, err := writeEvents(at.next, s.client.app, &commit{Next: next, Records: records})
	if err != nil {
		return snapshot.Head{}, err
	}
	if err := s.insert(ctx, c, at.since, rows[0]); err != nil {
		return snapshot.Head{}, err
	}
	for _, row := range rows[1:] {
		// The commit has landed. Without these, only kagent's own runtime would miss a message.
		if s.insert(ctx, c, at.since, row) != nil {
			break
		}
	}
	at.next = next
	return at.head(), nil
}

// insert stores an event. It returns ErrConflict if another has its id. It waits for a controller that is away,
// since a commit that fails ends the turn, and loses the results of calls that have run.
func (s *podStore) insert(ctx context.Context, c *chat, since string, event row) error {
	ctx, cancel := context.WithTimeout(ctx, maxOutage)
	defer cancel()
	failures := 0 // of a controller that answers
	waits := retry.Backoff(firstWait, maxOutageWait)
	for {
		err := s.client.do(ctx, request{
			method: http.MethodPost, path: []string{"api", "sessions", c.id, "events"}, query: url.Values{"user_id": {c.user}}, user: c.user, body: event,
		})
		if err == nil || isRefused(err) {
			return err
		}
		// The controller reports a taken id as a fault like any other, and a lost reply may hide a success.
		stored, readErr := s.rows(ctx, c, since)
		i := slices.IndexFunc(stored, func(r row) bool { return r.ID == event.ID })
		switch {
		case i >= 0 && stored[i].Data == event.Data:
			return nil
		case i >= 0:
			return snapshot.ErrConflict
		case readErr == nil || isRefused(readErr):
			failures++
		}
		if failures == attempts || retry.Sleep(ctx, waits.NextBackOff()) != nil {
			return err
		}
	}
}

var errControllerKeeps = fmt.Errorf("kagent's controller lists and deletes the sessions: %w", errors.ErrUnsupported)

func (*podStore) List(context.Context, string) iter.Seq2[snapshot.Info, error] {
	return func(yield func(snapshot.Info, error) bool) { yield(snapshot.Info{}, errControllerKeeps) }
}

func (*podStore) Delete(context.Context, string, snapshot.Head) error { return errControllerKeeps }

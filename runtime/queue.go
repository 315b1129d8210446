package runtime

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// maxPerSession is how many messages one session may have running, queued or following a resent turn.
const maxPerSession = 32

// A turnQueue counts the messages in this process against Limits.ConcurrentTurns, and orders those of each session.
type turnQueue struct {
	limit int

	mu       sync.Mutex
	total    int
	users    map[string]int
	sessions map[queueKey]*sessionQueue
}

// A queueKey has the user in it, so that nobody can take up the places of another's session.
type queueKey struct{ session, user string }

type sessionQueue struct {
	count   int
	waiting []*ticket // not yet admitted or refused, in the order of arrival
}

// A ticket is one message's place.
type ticket struct {
	key     queueKey
	arrived time.Time
	// front is closed once every earlier message of the session has been admitted or refused.
	front chan struct{}
	// horizon is how many entries the session had when the message arrived.
	horizon int
	// behind means that the last attempt to admit the message found an earlier one waiting.
	behind bool
}

func newTurnQueue(limit int) *turnQueue {
	return &turnQueue{limit: limit, users: map[string]int{}, sessions: map[queueKey]*sessionQueue{}}
}

// enter takes a place, or returns ErrOverloaded. Callers who name no user may be many people, and have no user's share.
func (q *turnQueue) enter(key queueKey) (*ticket, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	session := q.sessions[key]
	if session == nil {
		session = &sessionQueue{}
	}
	sessionShare, userShare := min(max(q.limit/2, 2), maxPerSession), q.limit-q.limit/4
	switch {
	case q.total >= q.limit:
		return nil, fmt.Errorf("%w: the limit is %d", ErrOverloaded, q.limit)
	case session.count >= sessionShare:
		return nil, fmt.Errorf("%w: the limit for one session is %d", ErrOverloaded, sessionShare)
	case key.user != "" && q.users[key.user] >= userShare:
		return nil, fmt.Errorf("%w: the limit for one user is %d", ErrOverloaded, userShare)
	}
	t := &ticket{key: key, arrived: time.Now(), front: make(chan struct{}), horizon: math.MaxInt}
	if len(session.waiting) == 0 {
		close(t.front)
	}
	session.waiting = append(session.waiting, t)
	q.sessions[key] = session
	session.count++
	q.users[key.user]++
	q.total++
	return t, nil
}

// advance lets the session's next message through. The ticket still counts until it leaves.
func (q *turnQueue) advance(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	session := q.sessions[t.key]
	i := slices.Index(session.waiting, t)
	session.waiting = slices.Delete(session.waiting, i, i+1)
	if i == 0 && len(session.waiting) > 0 {
		close(session.waiting[0].front)
	}
}

func (q *turnQueue) leave(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	q.users[t.key.user]--
	if q.users[t.key.user] == 0 {
		delete(q.users, t.key.user)
	}
	session := q.sessions[t.key]
	session.count--
	if session.count == 0 {
		delete(q.sessions, t.key)
	}
}

package runtime

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A Ref names a session. The same ID under another Agent is another session.
type Ref struct {
	// Agent is "namespace/name", as revision.Revision.ID gives it.
	Agent string `json:"agent"`
	// ID is the A2A context id. Empty asks for a new one.
	ID string `json:"id"`
	// User owns the session. To any other user it does not exist.
	User string `json:"user,omitzero"`
}

// A Session is a handle on one conversation, which need not exist yet. It holds no resources.
type Session struct {
	rt  *Runtime
	ref Ref
	key string
	// minted means that we chose the id, so the first turn need not look for a log.
	minted bool
	caller toolbridge.Caller
}

// Session returns a handle. It does no I/O.
func (r *Runtime) Session(ref Ref) *Session {
	minted := ref.ID == ""
	if minted {
		ref.ID = uuid.NewString()
	}
	return &Session{rt: r, ref: ref, key: idKey(ref.ID) + agentKey(ref.Agent), minted: minted}
}

// Ref returns the session's name, with its ID filled in.
func (s *Session) Ref() Ref { return s.ref }

// An Event is something that happened in a turn. Exactly one of Entry, Delta and Warning is set.
type Event struct {
	Entry *transcript.Entry
	Delta *Delta
	// Warning is for the operator, such as a misspelled tool name. It has been logged, and is not stored.
	Warning string
	// RetryIn is set with a Warning that the turn waits this long to ask a model again. That one is for the caller too.
	RetryIn time.Duration
}

// A Delta is a piece of the reply that the next Reply entry of its scope holds in whole.
// A reader that is behind gets several as one, whose Reasoning came before its Text.
// After a retry the pieces stop, so they need not add up to a prefix of that reply, and a turn can fail without one.
type Delta struct {
	Thread, Scope   string
	Text, Reasoning string
	// Relayed means that the subagent of this scope answers for the root agent.
	Relayed bool
}

// ForUser reports whether the text may be part of the turn's answer.
func (d *Delta) ForUser() bool { return d.Scope == "" || d.Relayed }

// Turn sends a message and yields what happens, until the turn ends or waits for a person.
//
// The first event is the Started or Decided entry, and the last is Ended or Asked; all four are durable when they
// are yielded. No model or tool is called until the loop's body has returned for the first event. After that, a slow
// loop does not slow the turn. A turn that fails is an Ended entry and no error. An error before the first event
// means that the message was refused; a later one, that the store could not record the end.
//
// A session's messages to one Runtime run in the order of their arrival. Canceling ctx, or leaving the loop, cancels the turn.
// Under a [Supervisor], as in every server, the turn outlives its process.
func (s *Session) Turn(ctx context.Context, rev *revision.Revision, in Input) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		s := s.WithCaller(in.Caller)
		ctx, queued, leave, err := s.enter(ctx)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer leave()
		log := s.rt.logs.Acquire(s.key)
		defer log.Release()

		admitted, err := s.admit(ctx, log, rev, &in, queued)
		switch {
		case err != nil:
			yield(Event{}, err)
		case admitted.turn == nil:
			ctx, stop := whileAwaited(ctx, &in)
			defer stop()
			s.follow(ctx, log, admitted.resentTask, admitted.resentAt, yield)
		default:
			admitted.turn.drive(yield)
		}
	}
}

// enter takes a place among the process's turns, until leave is called.
func (s *Session) enter(ctx context.Context) (_ context.Context, _ *ticket, leave func(), _ error) {
	ctx, done, err := s.rt.supervisor.Load().enter(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	queued, err := s.rt.queue.enter(queueKey{s.key, s.ref.User})
	if err != nil {
		done()
		return nil, nil, nil, err
	}
	return ctx, queued, func() {
		s.rt.queue.leave(queued)
		done()
	}, nil
}

// Collect drains the events of Turn or Watch and returns their entries as a turn.
// For an answer to a waiting turn it starts at the Decided entry, so that only its end is meaningful.
func Collect(events iter.Seq2[Event, error]) (*transcript.Turn, error) {
	turn := &transcript.Turn{}
	for event, err := range events {
		if err != nil {
			return nil, err
		}
		if event.Entry != nil {
			turn.Entries = append(turn.Entries, event.Entry)
		}
	}
	return turn, nil
}

// SessionOfTask returns the session of agent and user that would hold a task, or ErrNotFound.
func (r *Runtime) SessionOfTask(ctx context.Context, agent, user, taskID string) (*Session, error) {
	s, err := r.AnySessionOfTask(ctx, agent, taskID)
	if err == nil && s.ref.User != user {
		return nil, errNoTask(taskID)
	}
	return s, err
}

// AnySessionOfTask is SessionOfTask for whichever user has the session. The handle acts as that user.
func (r *Runtime) AnySessionOfTask(ctx context.Context, agent, taskID string) (*Session, error) {
	key := sidelog.SessionKey(taskID)
	if !isKey(key) || !strings.HasSuffix(key, agentKey(agent)) {
		return nil, errNoTask(taskID)
	}
	s, err := r.sessionAt(ctx, agent, key)
	return s, asNoTask(err, taskID)
}

// sessionAt returns the session that is stored under a key, or ErrNotFound.
func (r *Runtime) sessionAt(ctx context.Context, agent, key string) (s *Session, err error) {
	err = r.logs.Do(key, func(l *sessionlog.Locked) error {
		if err := l.Refresh(ctx); err != nil {
			return err
		}
		if l.Len() == 0 {
			return ErrNotFound
		}
		ref, err := storedRef(l.Log)
		if err == nil {
			ref.Agent = agent // as the caller spells it
			s = &Session{rt: r, ref: ref, key: key}
		}
		return err
	})
	return s, err
}

// A key is hashes of the id and the agent, so that either can be looked for in a listing.
const (
	keyLength   = 32
	idKeyLength = 24
)

func idKey(id string) string { return hashHex(id)[:idKeyLength] }

// agentKey ignores the difference between a manifest's name and its card's.
func agentKey(agent string) string { return hashHex(strings.ReplaceAll(agent, "-", "_"))[:8] }

func hashHex[T string | []byte](data T) string {
	sum := sha256.Sum256([]byte(data))
	return hex.EncodeToString(sum[:])
}

// NewTaskID returns an id for a turn that is yet to start. It begins with the session's key, so that
// any replica finds a task without an index.
func (s *Session) NewTaskID() string { return s.key + "-" + randomHex(8) }

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	rand.Read(random)
	return hex.EncodeToString(random)
}

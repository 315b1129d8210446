package runtime

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// scanInterval is how often a Supervisor lists the store's working turns.
const scanInterval = 2 * time.Second

// A Supervisor makes a Runtime's turns outlive their process, whoever begins them. It hands them over at a shutdown,
// and carries on with a turn that has lost its process where a Runtime without one would close that as interrupted.
// It is safe for concurrent use.
type Supervisor struct {
	rt     *Runtime
	agents func() []*revision.Revision

	draining   context.Context
	beginDrain context.CancelFunc

	suspects suspects

	work sync.WaitGroup
	// mu guards turns, and keeps one from entering once the drain has begun.
	mu    sync.Mutex
	turns map[*context.CancelCauseFunc]bool
}

// Supervise gives the runtime a Supervisor for the turns of some agents, in place of any that it had.
// agents is called for every turn, so the list may change. Supervise does no I/O.
func (r *Runtime) Supervise(agents func() []*revision.Revision) *Supervisor {
	s := &Supervisor{rt: r, agents: agents, turns: map[*context.CancelCauseFunc]bool{}}
	s.draining, s.beginDrain = context.WithCancel(context.Background())
	r.supervisor.Store(s)
	return s
}

// Run looks for turns that have lost their process and takes them over, and ends overdue waits, until Drain.
// Without it, such a turn goes on only once its task is read or its session is sent a message.
func (s *Supervisor) Run() {
	var expiring sync.WaitGroup
	defer expiring.Wait()
	expiring.Go(s.expireWaits)
	scanner := &scanner{rt: s.rt}
	retry.Poll(s.draining, scanInterval, func() error { return s.resumeCutTurns(scanner) }, func(err error) {
		s.rt.opts.Logger.Warn("interrupted turns may be left waiting", "error", err)
	})
}

func (s *Supervisor) resumeCutTurns(scanner *scanner) error {
	var agents []string
	for _, agent := range s.agents() {
		agents = append(agents, agent.ID())
	}
	cut, err := scanner.Scan(s.draining, agents...)
	for _, ref := range cut {
		s.resume(s.rt.Session(ref))
	}
	return err
}

// Drain refuses new messages with ErrShutdown, and lets turns start no more tool calls.
// A turn that needs one is handed over: it stays working, and its events end with ErrMoved.
func (s *Supervisor) Drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beginDrain()
}

// Interrupt is Drain, and also hands over the turns that are in a call to a model or a tool.
func (s *Supervisor) Interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beginDrain()
	for stop := range s.turns {
		(*stop)(ErrShutdown)
	}
}

// Wait returns once no turn is left. Call it after Drain or Interrupt.
func (s *Supervisor) Wait() { s.work.Wait() }

// drains reports whether Drain has been called. s may be nil.
func (s *Supervisor) drains() bool { return s != nil && s.draining.Err() != nil }

// enter counts a turn until leave is called, and returns a context that Interrupt ends. s may be nil.
func (s *Supervisor) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if s == nil {
		return ctx, func() {}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drains() {
		return nil, nil, ErrShutdown
	}
	ctx, stop := context.WithCancelCause(ctx)
	s.turns[&stop] = true
	s.work.Add(1)
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.turns, &stop)
		stop(nil)
		s.work.Done()
	}, nil
}

// admitCut keeps a cut turn apart from others that may be what kills the process. s may be nil.
func (s *Supervisor) admitCut(cut *transcript.Turn) (*suspect, error) {
	if s == nil {
		return nil, nil
	}
	return s.suspects.admit(cut)
}

// agent returns the current revision of an agent whose turns are supervised, or nil. s may be nil.
func (s *Supervisor) agent(id string) *revision.Revision {
	if s == nil {
		return nil
	}
	return revision.Find(s.agents(), id)
}

// resume runs a session's cut turn in the background. Clients follow it through the session.
func (s *Supervisor) resume(session *Session) {
	ctx, leave, err := s.enter(context.Background())
	if err != nil {
		return
	}
	go func() {
		defer leave()
		agent := s.agent(session.ref.Agent)
		if agent == nil {
			return
		}
		for _, err := range session.Resume(ctx, agent, Input{Caller: session.caller}) {
			if err != nil && !isRoutine(err) {
				s.rt.opts.Logger.Warn("an interrupted turn could not be resumed", "agent", agent.ID(), "session", session.ref.ID, "error", err)
			}
		}
	}()
}

// isRoutine reports whether an error of Resume only means that the turn is for another process, caller or time.
func isRoutine(err error) bool {
	return slices.ContainsFunc([]error{ErrNotCut, ErrNeedsCaller, ErrMoved, ErrOverloaded, ErrShutdown},
		func(routine error) bool { return errors.Is(err, routine) })
}

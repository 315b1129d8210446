// Package runtime runs agents: sessions, turns, delegation, approvals and budgets, on a durable transcript.
//
// There is one way to run a turn:
//
//	rt := runtime.New(snapshot.Dir("state"), &runtime.Options{
//		Models: func(m *revision.Model) (model.Model, error) { return providers.New(m, nil) },
//	})
//	defer rt.Close()
//	session := rt.Session(runtime.Ref{Agent: rev.ID(), ID: "my-session"})
//	for event, err := range session.Turn(ctx, rev, runtime.Input{Parts: transcript.Text("Hello")}) {
//		…
//	}
//
// A reply's calls are committed before any of them runs, and a turn's end before it is reported.
// After a crash, a call without a result is closed as interrupted and is never run again.
package runtime

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	memory "github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// Options configures a Runtime. A nil *Options gives the defaults.
type Options struct {
	// Env supplies the values that revisions refer to. Nil supplies none.
	Env revision.Env
	// Models makes a model from resolved settings. Without it a Runtime can read sessions, and run no turn.
	Models func(*revision.Model) (model.Model, error)
	// Tools makes the toolbox of a resolved agent. Nil means a toolbridge.Bridge with its defaults,
	// which refuses an agent that asks for skills, plugins, memory, a workspace or share tools.
	Tools func(*revision.Agent) toolbridge.Toolbox
	// Fallback answers when an agent's model has failed after its retries. Nil means none.
	Fallback model.Model
	Limits   Limits
	// Subagents is the mode of a binding that names none. Empty means revision.AsTool.
	Subagents revision.Mode
	// Relay makes the answer of a subagent that is called alone its parent's, unless the parent's config says otherwise.
	Relay bool
	// Repin sets Input.Repin on every message, so that sessions follow their agent's current revision.
	Repin bool
	// Current is for a host whose agents change while turns work. Before each call it is given the revision that was
	// passed to Turn, and returns that agent's revision now, or nil if the agent is gone. What that does not allow does not run.
	Current func(*revision.Revision) *revision.Revision
	// Doubted is asked before each call too. While it reports true, as after an edit that may withdraw a tool but
	// does not compile, the agent's calls need approval.
	Doubted func(*revision.Revision) bool
	// Revoked returns why an account that was given to [WithAccount] may no longer act in a session, or nil.
	// It is asked before each request to a model and each call, and its error fails the turn, but see [ErrUnknownAccount].
	Revoked func(account string, ref Ref) error
	// Exclusive promises that no other process uses the store, so a turn that this one is not running is dead.
	Exclusive bool
	// LockDir is a folder in which the process holds a file lock, so that others who see the folder know at once when
	// it has died. Without it they know after 11 s of silence.
	LockDir string
	// Deleted is called with a session's key once it has been deleted, to remove what is kept beside it.
	// It may be called for several sessions at once.
	Deleted func(sessionKey string) error
	// Forked is called once a fork is stored, to copy what is kept beside its source. to.Number is how many turns
	// were copied. An error undoes the fork.
	Forked func(ctx context.Context, from, to *toolbridge.Turn) error

	// Logger gets a line for each turn, with session and task ids. Nil discards.
	Logger *slog.Logger
	// TracerProvider and MeterProvider are off when nil.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// CaptureContent puts prompts and tool payloads into spans.
	CaptureContent bool
	// MaxCaptureBytes is where each captured value is cut. Zero means 32 KiB.
	MaxCaptureBytes int
}

var errNoModels = errors.New("runtime.Options.Models is not set: pass a function that returns providers.New(config, nil), " +
	"from package model/providers, or a model of your own")

// A Runtime runs turns on one store. It is safe for concurrent use, and several can share a store.
type Runtime struct {
	store     snapshot.Store
	opts      Options
	made      time.Time
	bridge    *toolbridge.Bridge // set when the runtime made it
	logs      *sessionlog.Cache
	blobs     *blobs
	readiness readiness
	meters    *instruments
	queue     *turnQueue
	marks     snapshot.Marker // nil if the store keeps none
	unmarking sync.WaitGroup
	observer  atomic.Pointer[Observer]
	changes   *changes
	heartbeat heartbeat
	// supervisor is nil unless turns outlive the process.
	supervisor atomic.Pointer[Supervisor]
	// intakes bounds the large answers of models and tools that are on their way to the store.
	intakes *memory.Budget

	secretsMu sync.Mutex
	secrets   redact.Redactor

	compiledMu sync.Mutex
	compiled   *simplelru.LRU[compileKey, *compiledAgent]
}

// New returns a runtime that keeps its sessions in store. It does no I/O.
func New(store snapshot.Store, opts *Options) *Runtime {
	r := &Runtime{store: store, made: time.Now(), changes: newChanges()}
	r.blobs = newBlobs(store, &r.readiness.writeFailed)
	if opts != nil {
		r.opts = *opts
	}
	r.opts.Limits = r.opts.Limits.withDefaults()
	if r.opts.Logger == nil {
		r.opts.Logger = slog.New(slog.DiscardHandler)
	}
	if r.opts.Models == nil {
		r.opts.Models = func(*revision.Model) (model.Model, error) { return nil, errNoModels }
	}
	if r.opts.Tools == nil {
		r.bridge = toolbridge.New(nil)
		r.opts.Tools = r.bridge.Toolbox
	}
	r.logs = sessionlog.NewCache(store, sessionlog.Options{
		Exclusive: r.opts.Exclusive, ExcerptBytes: r.opts.Limits.ExcerptBytes, Process: sessionlog.ThisProcess(), LockDir: r.opts.LockDir,
		Committing: r.markChanged, Committed: r.committed,
	})
	r.marks, _ = store.(snapshot.Marker)
	r.queue = newTurnQueue(r.opts.Limits.ConcurrentTurns)
	r.intakes = memory.New(func() int { return memory.Process() / 4 })
	r.meters = newInstruments(&r.opts)
	r.compiled = newLRU[compileKey, *compiledAgent](cachedAgents)
	return r
}

// Redact adds credentials that are no agent's own, or another's, to those that every later turn redacts.
func (r *Runtime) Redact(credentials ...string) {
	r.secretsMu.Lock()
	defer r.secretsMu.Unlock()
	r.secrets = r.secrets.With(credentials...)
}

// noteSettings leaves an agent's settings in every agent's messages, since each is told of the others' Secrets.
func (r *Runtime) noteSettings(values []string) {
	r.secretsMu.Lock()
	defer r.secretsMu.Unlock()
	r.secrets = r.secrets.WithSettings(values...)
}

// redactorFor returns all that an agent's turns redact, other than their caller's token.
func (r *Runtime) redactorFor(agent *compiledAgent) redact.Redactor {
	r.secretsMu.Lock()
	shared := r.secrets
	r.secretsMu.Unlock()
	return shared.Join(agent.redactor)
}

// Store returns the store that the runtime was made with.
func (r *Runtime) Store() snapshot.Store { return r.store }

// Close ends the tool connections that the runtime made itself. Call it once no turn is running.
func (r *Runtime) Close() {
	r.closeHeartbeat()
	r.unmarking.Wait()
	r.logs.Close()
	if r.bridge != nil {
		r.bridge.Close()
	}
}

func (r *Runtime) committed(ctx context.Context, elapsed time.Duration, err error) {
	r.meters.committed(ctx, elapsed, err)
	if err != nil && !errors.Is(err, snapshot.ErrConflict) {
		r.readiness.writeFailed.Store(true)
	}
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // fails only for a size below 1
	return cache
}

// Package playground serves the page of "bridle dev", and the API behind it.
//
// The page keeps no state but its address. Turns belong to the server, and the page watches them,
// so that it can be reloaded or closed at any time.
package playground

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

//go:embed web/*.html web/*.css web/*.svg web/*.js web/lib/*.js web/lib/*.txt
var files embed.FS

// policy lets the page load only our own files, and bans the DOM functions that parse markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Options is what a Server works with. Every field but Root, RootNamed and Token is required.
type Options struct {
	// Revisions returns the agents as they are now.
	Revisions func() []*revision.Revision
	// Doubted reports whether all calls of an agent that keeps its last good revision need approval.
	Doubted func(agent string) bool
	// Root is the agent that the page opens with. Unless RootNamed is set, one that works is preferred to one that does not.
	Root      string
	RootNamed bool
	// Check inspects the manifests as they are on disk. It adds to the options how they are read.
	Check func(context.Context, *check.Options) (*check.Report, error)
	// Tests is the folder that tests are saved in. It is made when the first one is.
	Tests string
	// Env supplies the values of secrets, so that they are redacted from saved tests.
	Env revision.Env
	// Token is what every request must carry, as a bearer token or a password. Empty asks for none.
	Token string
}

// A Server is a playground.
type Server struct {
	rt   *runtime.Runtime
	opts Options
	// supervisor is not run, since the store may be a server's: a cut turn goes on once the page asks for it.
	supervisor *runtime.Supervisor

	// life outlasts requests. Turns and checks run under it, and work counts them.
	life context.Context
	end  context.CancelCauseFunc
	work sync.WaitGroup
	// workMu keeps a job from starting once Serve waits.
	workMu sync.Mutex

	checks   checks
	unstored *lru.Cache[string, *unstored] // by task
	// described has the sessions at rest. A summary that is exact changes with its session.
	described *lru.Cache[runtime.Summary, runtime.Info]
	// saveMu keeps two tabs from both finding a name free.
	saveMu sync.Mutex
}

// New returns a playground that runs turns on rt. Call Reloaded once before Serve.
func New(rt *runtime.Runtime, opts Options) *Server {
	s := &Server{rt: rt, opts: opts, supervisor: rt.Supervise(opts.Revisions)}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.unstored, _ = lru.New[string, *unstored](rememberedTurns) // fails only for a size below 1
	s.described, _ = lru.New[runtime.Summary, runtime.Info](rememberedSessions)
	return s
}

// Serve answers on a loopback listener until ctx ends. It then hands running turns over, and waits for that.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	err := server.Serve(listener)
	s.supervisor.Interrupt()
	s.workMu.Lock()
	s.end(runtime.ErrShutdown)
	s.workMu.Unlock()
	s.work.Wait()
	s.supervisor.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// background runs a job that Serve waits for. It reports false if the server has stopped.
func (s *Server) background(job func()) bool {
	s.workMu.Lock()
	defer s.workMu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.work.Go(job)
	return true
}

func (s *Server) handler() http.Handler {
	web, _ := fs.Sub(files, "web") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(web))
	mux.Handle("GET /api/workspace", get(s.workspace))
	mux.Handle("GET /api/comparison", get(s.comparison))
	mux.Handle("GET /api/origin", get(s.origin))
	mux.Handle("GET /api/sessions", get(s.sessions))
	mux.Handle("GET /api/turns", get(s.turns))
	mux.Handle("GET /api/step", get(s.step))
	mux.Handle("GET /api/unanswered", get(s.unanswered))
	mux.Handle("GET /api/call", get(s.call))
	mux.Handle("GET /api/watch", get(s.watch))
	mux.Handle("GET /api/latest", get(s.latest))
	mux.Handle("POST /api/check", post(s.checkAgain))
	mux.Handle("POST /api/send", post(s.send))
	mux.Handle("POST /api/rerun", post(s.rerun))
	mux.Handle("POST /api/stop", post(s.stop))
	mux.Handle("POST /api/save", post(s.save))
	return a2aserver.Guard{Token: s.opts.Token, Basic: true}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-DNS-Prefetch-Control", "off") // a link's host name could carry data away
		header.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}))
}

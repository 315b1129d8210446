package mcpclient

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/httpx"
)

// A Link is the client of one server under one set of credentials. It opens a session when one is needed,
// and replaces one that is lost. It is safe for concurrent use.
type Link struct {
	server      *Server
	credentials Credentials
	opts        *Options
	transport   http.RoundTripper
	life        context.Context
	end         context.CancelCauseFunc
	work        sync.WaitGroup

	mu      sync.Mutex
	session *session
	dial    *attempt // the handshake under way
	calls   int
	listing
}

// An attempt is work in the background that any number of callers wait for.
type attempt struct {
	started time.Time
	cancel  context.CancelFunc
	done    chan struct{}
	err     error // set before done is closed
}

// NewLink does no I/O.
func NewLink(server *Server, credentials Credentials, opts *Options) *Link {
	l := &Link{server: server, credentials: credentials, opts: opts, transport: httpx.Transport(server.TLS)}
	l.life, l.end = context.WithCancelCause(context.Background())
	return l
}

// begin runs job apart from any caller's context, since other callers come to depend on it. l.mu is held.
func (l *Link) begin(job func(context.Context) error) *attempt {
	ctx, cancel := context.WithCancel(l.life)
	a := &attempt{started: time.Now(), cancel: cancel, done: make(chan struct{})}
	a.err = context.Cause(l.life)
	if a.err != nil {
		close(a.done)
		return a
	}
	l.work.Go(func() {
		defer cancel()
		a.err = job(ctx)
		close(a.done)
	})
	return a
}

// dialing returns the handshake under way, and starts one if need be. It returns nil while the session is good.
// l.mu is held.
func (l *Link) dialing() *attempt {
	if l.session != nil && l.session.broken.Load() {
		l.work.Go(l.session.close)
		l.session, l.listed = nil, time.Time{} // a server that restarted may have other tools
	}
	if l.session == nil && l.dial == nil {
		l.dial = l.begin(func(ctx context.Context) error {
			s, err := l.connect(ctx)
			l.mu.Lock()
			defer l.mu.Unlock()
			l.session, l.dial = s, nil
			return err
		})
	}
	return l.dial
}

func (l *Link) open(ctx context.Context) (*session, error) {
	for dialed := false; ; dialed = true {
		l.mu.Lock()
		if s := l.session; s != nil && dialed {
			l.mu.Unlock()
			return s, nil
		}
		dial, s := l.dialing(), l.session
		l.mu.Unlock()
		if dial == nil {
			return s, nil
		}
		select {
		case <-dial.done:
			// Disconnect cancels a handshake that nobody was waiting for yet.
			if dial.err != nil && !errors.Is(dial.err, context.Canceled) {
				return nil, dial.err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// request sends one request, and again on a new session only if the first provably was not acted on,
// or if it is repeatable.
// ran reports whether a request that failed may have been.
func (l *Link) request(ctx context.Context, repeatable bool, timeout, readTimeout time.Duration, send func(*session, *exchange) ([]byte, error)) (result []byte, ran bool, err error) {
	for retried := false; ; retried = true {
		s, err := l.open(ctx)
		if err != nil {
			return nil, false, err
		}
		x := newExchange(ctx, timeout, readTimeout)
		stop := context.AfterFunc(l.life, func() { x.cancel(errClosed) })
		result, err := send(s, x)
		err = x.finish(err)
		stop()
		if err == nil {
			return result, true, nil
		}
		ran := x.sent.Load()
		status, isStatus := errors.AsType[*statusError](err)
		if isStatus {
			ran = !status.refused()
			if status.lostSession() {
				s.broken.Store(true)
			}
		} else if errors.Is(err, mcp.ErrConnectionClosed) {
			s.broken.Store(true)
		}
		if !s.broken.Load() || ctx.Err() != nil {
			return nil, ran, err
		}
		harmless := !ran || repeatable && isStatus
		if !harmless || retried {
			return nil, ran, s.explain(err)
		}
	}
}

// Disconnect ends the session unless a call is using it. The catalogue is kept.
func (l *Link) Disconnect() {
	l.mu.Lock()
	if l.calls > 0 {
		l.mu.Unlock()
		return
	}
	attempts := []*attempt{l.list, l.dial}
	l.mu.Unlock()
	for _, a := range attempts {
		if a != nil {
			a.cancel()
			<-a.done
		}
	}
	l.mu.Lock()
	s := l.session
	if l.calls > 0 {
		s = nil
	} else {
		l.session = nil
	}
	l.mu.Unlock()
	if s != nil {
		s.close()
	}
}

// Close interrupts the calls that are running, ends the session and waits for all of the link's work.
func (l *Link) Close() {
	l.mu.Lock()
	l.end(errClosed)
	dial := l.dial
	l.mu.Unlock()
	if dial != nil {
		<-dial.done
	}
	l.mu.Lock()
	s := l.session
	l.session = nil
	l.mu.Unlock()
	if s != nil {
		s.close()
	}
	l.work.Wait()
}

package mcpclient

import (
	"crypto/sha256"
	"sync"
	"time"
)

const (
	// maxCallerLinks bounds the links that carry one caller's credentials.
	maxCallerLinks = 256
	// Links that nobody has used for this long are closed: a caller's soon, since it holds their token.
	callerIdleTime = 5 * time.Minute
	sharedIdleTime = time.Hour
)

// A Key identifies a server's settings, or a caller's credentials. The zero Key is no caller in particular.
type Key = [sha256.Size]byte

// A Pool holds one link for each server and caller. It is safe for concurrent use.
type Pool struct {
	opts    *Options
	closing sync.WaitGroup

	mu      sync.Mutex
	links   map[poolKey]*pooled
	callers int
	closed  bool
}

type poolKey struct{ server, caller Key }

type pooled struct {
	*Link
	used time.Time
	idle *time.Timer
}

// NewPool returns an empty pool.
func NewPool(opts *Options) *Pool { return &Pool{opts: opts, links: map[poolKey]*pooled{}} }

// Link returns the link for a server and a caller. It is meant to be used at once and not kept.
func (p *Pool) Link(serverKey, callerKey Key, server *Server, credentials Credentials) *Link {
	key := poolKey{serverKey, callerKey}
	p.mu.Lock()
	defer p.mu.Unlock()
	if entry := p.links[key]; entry != nil {
		entry.used = time.Now()
		return entry.Link
	}
	entry := &pooled{Link: NewLink(server, credentials, p.opts), used: time.Now()}
	if p.closed {
		entry.Close()
		return entry.Link
	}
	idleTime := sharedIdleTime
	if callerKey != (Key{}) {
		idleTime = callerIdleTime
		p.callers++
		if p.callers > maxCallerLinks {
			p.evictOldestCaller()
		}
	}
	entry.idle = time.AfterFunc(idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case p.links[key] != entry:
		case entry.busy():
			entry.idle.Reset(idleTime)
		case time.Since(entry.used) < idleTime:
			entry.idle.Reset(idleTime - time.Since(entry.used))
		default:
			p.remove(key)
		}
	})
	p.links[key] = entry
	return entry.Link
}

func (p *Pool) evictOldestCaller() {
	var oldest *pooled
	var oldestKey poolKey
	for key, entry := range p.links {
		if key.caller != (Key{}) && (oldest == nil || entry.used.Before(oldest.used)) && !entry.busy() {
			oldest, oldestKey = entry, key
		}
	}
	if oldest != nil {
		p.remove(oldestKey)
	}
}

// remove closes a link in the background. p.mu is held.
func (p *Pool) remove(key poolKey) {
	entry := p.links[key]
	delete(p.links, key)
	if key.caller != (Key{}) {
		p.callers--
	}
	entry.idle.Stop()
	p.closing.Go(entry.Close)
}

// Disconnect ends the sessions that are not in use.
func (p *Pool) Disconnect() {
	var all sync.WaitGroup
	p.mu.Lock()
	for _, entry := range p.links {
		all.Go(entry.Disconnect)
	}
	p.mu.Unlock()
	all.Wait()
}

// Close closes every link. Those that the pool hands out afterwards refuse to work.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for key := range p.links {
		p.remove(key)
	}
	p.mu.Unlock()
	p.closing.Wait()
}

func (l *Link) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls > 0 || l.list != nil
}

// Package push sends A2A's push notifications: one for each wait and end of a task, to the addresses that its client
// has set and to the operator's.
//
// The transcript says what is to be sent, and the session's side log holds the configs and how far each has come.
// A task is marked until its end is delivered, so any process on the store can finish the work.
package push

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime"
)

const minKeyLength = 16

// Settings is as a2aserver.Push.
type Settings struct {
	Allow       []string
	Key         string
	NotifyURL   string
	NotifyToken string
}

// A Server is what a Pusher needs of the server that it runs in.
type Server struct {
	sidelog.Process
	Runtime *runtime.Runtime
	Memory  *budget.Budget
	// Serves reports whether an agent is this server's.
	Serves func(agent string) bool
}

// A Pusher keeps configs and delivers notifications.
type Pusher struct {
	server   Server
	worker   *sidelog.Worker
	logs     *lru.Cache[string, *cachedLog]
	allow    allowList
	sealer   cipher.AEAD // nil unless clients may set configs
	operator *receiver   // nil for none
}

// New returns a pusher, or nil if the settings ask for no notifications. It does no I/O.
func New(settings Settings, server Server) (p *Pusher, err error) {
	if len(settings.Allow) == 0 && settings.NotifyURL == "" {
		return nil, nil
	}
	p = &Pusher{server: server}
	p.logs, _ = lru.New[string, *cachedLog](cachedLogs) // fails only for a size below 1
	p.worker = sidelog.NewWorker(server.Process, sidelog.Push, p.visit)
	if settings.NotifyURL != "" {
		if _, err := httpx.ParseURL(settings.NotifyURL); err != nil {
			return nil, fmt.Errorf("the address to notify: %w", err)
		}
		p.operator = &receiver{URL: settings.NotifyURL, Scheme: "Bearer", Credentials: settings.NotifyToken}
		if err := p.operator.checkHeaders(); err != nil {
			return nil, fmt.Errorf("the address to notify: %w", err)
		}
	}
	p.allow, err = parseAllowList(settings.Allow)
	if err != nil {
		return nil, fmt.Errorf("the addresses allowed for push: %w", err)
	}
	if len(p.allow) > 0 {
		p.sealer, err = newSealer(settings.Key)
	}
	return p, err
}

func newSealer(secret string) (cipher.AEAD, error) {
	if len(secret) < minKeyLength {
		return nil, errors.New("clients' push configs are stored encrypted: set BRIDLE_PUSH_KEY to at least 16 random characters, the same on every replica")
	}
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "bridle push configs", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// TakesConfigs reports whether clients may set configs. p may be nil.
func (p *Pusher) TakesConfigs() bool { return p != nil && p.sealer != nil }

// Scan takes on the notifications that other processes have left, until the server drains.
func (p *Pusher) Scan() { p.worker.Scan() }

// Started is told of each new task. Without its mark, the task is still notified of if this process lives.
func (p *Pusher) Started(ctx context.Context, taskID string) {
	if p.operator == nil {
		return
	}
	if err := p.worker.Mark(ctx, taskID); err != nil && ctx.Err() == nil {
		p.server.Logger.Warn("a task could not be marked for notification", "task", taskID, "error", err)
	}
}

// Stopped is told when a task may have come to rest.
func (p *Pusher) Stopped(taskID string) {
	if p.operator != nil {
		p.worker.Add(taskID)
	} else {
		p.worker.Wake(sidelog.SessionKey(taskID))
	}
}

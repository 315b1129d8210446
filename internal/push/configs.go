package push

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/runtime"
)

const (
	maxConfigs     = 8 // of one task
	maxConfigBytes = 8 << 10
	maxIDBytes     = 256
	maxLogBytes    = 4 << 20 // of one session
)

var errOtherKey = errors.New("a push config was stored under another BRIDLE_PUSH_KEY")

func receiverOf(config *a2a.PushConfig, version a2a.ProtocolVersion) *receiver {
	auth := cmp.Or(config.Auth, &a2a.PushAuthInfo{})
	return &receiver{URL: config.URL, Token: config.Token, Scheme: auth.Scheme, Credentials: auth.Credentials, Legacy: version != a2a.Version}
}

// config leaves out the credentials, which only the receiver is to see.
func (r *receiver) config(taskID, id string) *a2a.PushConfig {
	config := &a2a.PushConfig{TaskID: a2a.TaskID(taskID), ID: id, URL: r.URL, Token: r.Token}
	if r.Scheme != "" {
		config.Auth = &a2a.PushAuthInfo{Scheme: r.Scheme}
	}
	return config
}

// Check returns why a client may not set a config, or nil.
func (p *Pusher) Check(config *a2a.PushConfig) error {
	r := receiverOf(config, a2a.Version)
	content := r.URL + r.Token + r.Scheme + r.Credentials
	if len(content) > maxConfigBytes || len(config.ID) > maxIDBytes || !utf8.ValidString(content+config.ID) {
		return a2atask.Invalid("a push config must be UTF-8 of at most %d bytes, and its id of at most %d", maxConfigBytes, maxIDBytes)
	}
	if err := cmp.Or(p.allow.check(r.URL), r.checkHeaders()); err != nil {
		return a2atask.Invalid("the push config: %v", err)
	}
	return nil
}

// Set stores a config that has passed Check, for a task that is the caller's. It is notified from the task's present state on.
func (p *Pusher) Set(ctx context.Context, taskID string, config *a2a.PushConfig, version a2a.ProtocolVersion) (*a2a.PushConfig, error) {
	_, turn, err := p.server.Runtime.FindTask(ctx, taskID)
	if err != nil {
		return nil, err
	}
	// An id that follows from the address makes a resent request harmless.
	id := cmp.Or(config.ID, fmt.Sprintf("%.8x", sha256.Sum256([]byte(taskID+config.URL))))
	r := receiverOf(config, version)
	r.Account = runtime.AccountOf(ctx)
	plain, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	sealed := p.sealer.Seal(nil, nil, plain, sealedFor(taskID, id))
	err = p.update(ctx, taskID, func(l *log, s state) error {
		set := record{Task: taskID, ID: id, Sealed: sealed}
		switch {
		case l.Bytes > maxLogBytes:
			return a2atask.Invalid("the session has had its limit of %d bytes of push configs; use another", maxLogBytes)
		case s.sealed[id] != nil:
			set.Progress = &progress{Past: s.progress[id].Past}
		case len(s.sealed) >= maxConfigs:
			return a2atask.Invalid("a task may have at most %d push configs", maxConfigs)
		case turn != nil:
			set.Progress = &progress{Past: turn.Began().Index}
		}
		return l.Append(ctx, set)
	})
	if err == nil {
		err = p.worker.Mark(ctx, taskID)
	}
	if err != nil {
		return nil, err
	}
	p.worker.Add(taskID)
	return r.config(taskID, id), nil
}

// List returns a task's configs, in the order of their ids.
func (p *Pusher) List(ctx context.Context, taskID string) ([]*a2a.PushConfig, error) {
	s, err := p.read(ctx, taskID)
	if err != nil {
		return nil, err
	}
	configs := []*a2a.PushConfig{}
	for _, id := range s.ids() {
		r, err := p.unseal(taskID, id, s.sealed[id])
		if err != nil {
			return nil, err
		}
		configs = append(configs, r.config(taskID, id))
	}
	return configs, nil
}

// Delete removes a config, if it is there.
func (p *Pusher) Delete(ctx context.Context, taskID, id string) error {
	return p.update(ctx, taskID, func(l *log, s state) error {
		if s.sealed[id] == nil {
			return nil
		}
		return l.Append(ctx, record{Task: taskID, ID: id, Deleted: true})
	})
}

// sealedFor keeps whoever can write the store from moving a config to another task.
func sealedFor(taskID, id string) []byte { return []byte(taskID + "/" + id) }

func (p *Pusher) unseal(taskID, id string, sealed []byte) (*receiver, error) {
	if p.sealer == nil {
		return nil, errOtherKey
	}
	plain, err := p.sealer.Open(nil, nil, sealed, sealedFor(taskID, id))
	if err != nil {
		return nil, errOtherKey
	}
	var r receiver
	return &r, json.Unmarshal(plain, &r)
}

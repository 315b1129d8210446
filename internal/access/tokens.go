package access

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/retry"
)

const (
	// Polling sees what file watchers miss, such as the swapped links of a Secret's volume.
	pollInterval = 250 * time.Millisecond
	// debounce is how long an edited file must stay as it is. The start of a file can be valid, and grant more than the whole.
	debounce = 500 * time.Millisecond
	// blankDebounce is the same for a file that is empty or gone, as it is for as long as "command > file" takes.
	blankDebounce = 10 * time.Second
)

// Tokens is the named tokens of a file. It is safe for concurrent use.
type Tokens struct {
	path, operator string
	redact         func(tokens ...string)
	read           reading // the last that was taken or refused
	current        atomic.Pointer[tokenTable]
}

// A tokenTable never changes. It is keyed by hash, so that the time of a lookup tells nothing of a token.
type tokenTable struct {
	grants map[[sha256.Size]byte]revocable
	users  map[string][]Identity // one for each of their tokens
	ever   map[string][]Identity // the same, with those of earlier tables
}

type revocable struct {
	Grant
	revoke context.CancelFunc
}

// A reading is a file's content, or why it has none.
type reading struct {
	text []byte
	err  error
}

func (r reading) same(other reading) bool {
	return bytes.Equal(r.text, other.text) && (r.err == nil) == (other.err == nil) && r.missing() == other.missing()
}

func (r reading) missing() bool { return errors.Is(r.err, fs.ErrNotExist) }

// OpenTokens reads a file of tokens, none of which may be the operator's. redact is told of each before it is accepted.
func OpenTokens(path, operator string, redact func(tokens ...string)) (*Tokens, error) {
	t := &Tokens{path: path, operator: operator, redact: redact}
	t.current.Store(&tokenTable{})
	t.read = t.readFile()
	if t.read.err != nil {
		return nil, t.read.err
	}
	if err := t.load(t.read.text); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Tokens) readFile() reading {
	text, err := os.ReadFile(t.path)
	return reading{text, err}
}

// Len returns how many tokens there are.
func (t *Tokens) Len() int { return len(t.current.Load().grants) }

// Lookup returns the grant of a token. It lasts until the token is removed or loses a right.
func (t *Tokens) Lookup(token string) (grant Grant, found bool) {
	entry, found := t.current.Load().grants[sha256.Sum256([]byte(token))]
	return entry.Grant, found
}

// Names reports whether a token belongs to the user.
func (t *Tokens) Names(user string) bool { return t.current.Load().users[user] != nil }

// Allows reports whether one of an account's tokens may use an agent as a user: the account itself, or one whom it names as a proxy.
func (t *Tokens) Allows(account, user, agentID string) bool {
	return anyAllows(t.current.Load().users[account], user, agentID)
}

// HasAllowed reports whether Allows has held at any time since the file was opened.
func (t *Tokens) HasAllowed(account, user, agentID string) bool {
	return anyAllows(t.current.Load().ever[account], user, agentID)
}

func anyAllows(ids []Identity, user, agentID string) bool {
	return slices.ContainsFunc(ids, func(id Identity) bool { return id.For(user).User == user && id.MayUse(agentID) })
}

// load replaces the tokens, unless the text has a mistake.
func (t *Tokens) load(text []byte) error {
	entries, err := parseTokens(t.path, text, t.operator)
	if err != nil {
		return err
	}
	before := t.current.Load()
	next := &tokenTable{grants: map[[sha256.Size]byte]revocable{}, users: map[string][]Identity{}, ever: map[string][]Identity{}}
	maps.Copy(next.ever, before.ever)
	var added []string
	for token, id := range entries {
		hash := sha256.Sum256([]byte(token))
		entry, known := before.grants[hash]
		if !known {
			added = append(added, token)
		}
		if !known || !id.covers(entry.Identity) {
			entry.Lifetime, entry.revoke = context.WithCancel(context.Background())
		}
		entry.Identity, entry.Account = id, id.User
		next.grants[hash], next.users[id.User] = entry, append(next.users[id.User], id)
		if ever := next.ever[id.User]; !slices.ContainsFunc(ever, func(earlier Identity) bool { return earlier.covers(id) }) {
			next.ever[id.User] = append(slices.Clip(ever), id)
		}
	}
	t.redact(added...)
	t.current.Store(next)
	for hash, entry := range before.grants {
		if next.grants[hash].Lifetime != entry.Lifetime {
			entry.revoke()
		}
	}
	return nil
}

// covers reports whether the identity is the same user as another, with at least its rights.
func (id Identity) covers(other Identity) bool {
	lacksRole := func(role string) bool { return !id.Has(role) }
	lacksAgents := func(pattern string) bool {
		return !slices.Contains(id.Agents, pattern) && !slices.Contains(id.Agents, AllAgents)
	}
	return id.User == other.User && !slices.ContainsFunc(other.Roles, lacksRole) && !slices.ContainsFunc(other.Agents, lacksAgents)
}

// Watch follows the file's edits until ctx ends. A file with a mistake changes nothing, and an empty or removed one
// revokes every token once it has stayed so for a while.
func (t *Tokens) Watch(ctx context.Context, logger *slog.Logger) {
	filled := time.Now()
	for retry.Sleep(ctx, pollInterval) == nil {
		now := t.readFile()
		if len(now.text) > 0 {
			filled = time.Now()
		} else if time.Since(filled) < blankDebounce {
			continue
		}
		if now.same(t.read) || retry.Sleep(ctx, debounce) != nil || !now.same(t.readFile()) {
			continue
		}
		t.read = now
		err := now.err
		if err == nil || now.missing() {
			err = t.load(now.text)
		}
		switch {
		case err != nil:
			logger.Error("the tokens file cannot be reloaded, so its last good tokens still hold and none is revoked", "error", err)
		case t.Len() == 0:
			logger.Warn("the tokens file is empty or gone, so all of its tokens are revoked", "file", t.path)
		default:
			logger.Info("reloaded the tokens", "tokens", t.Len())
		}
	}
}

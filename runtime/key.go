package runtime

import (
	"context"
	"fmt"
	"strings"
)

// Key returns the session's key, as InfoOfKey takes it.
func (s *Session) Key() string { return s.key }

// InfoOfKey describes the session that has a key, whoever owns it, or returns ErrNotFound. The key is the SessionKey of a
// toolbridge.Turn, with which the ids of the session's tasks start. It takes no lock, so Options.Deleted may call it.
func (r *Runtime) InfoOfKey(ctx context.Context, key string) (Info, error) {
	if !isKey(key) {
		return Info{}, fmt.Errorf("the session key %.64q: %w", key, ErrNotFound)
	}
	listed, err := r.readListed(ctx, key)
	return listed.Info, err
}

func isKey(key string) bool {
	return len(key) == keyLength && strings.Trim(key, "0123456789abcdef") == ""
}

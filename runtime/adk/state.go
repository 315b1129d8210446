package adk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/adk/v2/session"

	"github.com/bridle/bridle/snapshot"
)

// stateLogs returns, by the prefix of its keys, the log of each state that sessions share. A record is a change.
func stateLogs(app, user string) map[string]string {
	return map[string]string{session.KeyPrefixApp: "adk/state/" + digest(app), session.KeyPrefixUser: "adk/state/" + digest(app, user)}
}

// isOwn reports whether a key of the state is kept in its session.
func isOwn(key string) bool {
	return !strings.HasPrefix(key, session.KeyPrefixApp) && !strings.HasPrefix(key, session.KeyPrefixUser) && !strings.HasPrefix(key, session.KeyPrefixTemp)
}

func only(state map[string]any, keep func(key string) bool) map[string]any {
	state = maps.Clone(state)
	maps.DeleteFunc(state, func(key string, _ any) bool { return !keep(key) })
	return state
}

// shared returns the app's and the user's state.
func (s *service) shared(ctx context.Context, app, user string) (map[string]any, error) {
	state := map[string]any{}
	for _, key := range stateLogs(app, user) {
		tail, err := s.store.Read(ctx, key, snapshot.Head{})
		if err != nil {
			return nil, err
		}
		for _, record := range tail.Records {
			if err := json.Unmarshal(record, &state); err != nil {
				return nil, fmt.Errorf("shared state: %w: %w", snapshot.ErrCorrupt, err)
			}
		}
	}
	return state, nil
}

// share commits the parts of a change that belong to the app and the user.
func (s *service) share(ctx context.Context, app, user string, delta map[string]any) error {
	for prefix, key := range stateLogs(app, user) {
		change := only(delta, func(name string) bool { return strings.HasPrefix(name, prefix) })
		if len(change) == 0 {
			continue
		}
		record, err := json.Marshal(change)
		if err != nil {
			return err
		}
		if err := s.appendLast(ctx, key, record); err != nil {
			return err
		}
	}
	return nil
}

// appendLast commits a record after whatever others commit meanwhile. Each conflict means that one of them got through.
func (s *service) appendLast(ctx context.Context, key string, record []byte) error {
	var head snapshot.Head
	for ctx.Err() == nil {
		tail, err := s.store.Read(ctx, key, head)
		if err != nil {
			return err
		}
		head = tail.Head
		_, err = s.store.Append(ctx, key, head, [][]byte{record})
		if !errors.Is(err, snapshot.ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

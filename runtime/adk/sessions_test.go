package adk_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/session/sessiontestsuite"

	"github.com/bridle/bridle/runtime/adk"
	"github.com/bridle/bridle/snapshot"
)

func TestADKsSessionSuite(t *testing.T) {
	options := sessiontestsuite.SuiteOptions{SupportsUserProvidedSessionID: true}
	t.Run("directory", func(t *testing.T) {
		sessiontestsuite.RunServiceTests(t, options, func(t *testing.T) session.Service { return adk.SessionService(snapshot.Dir(t.TempDir())) })
	})
	t.Run("memory", func(t *testing.T) {
		sessiontestsuite.RunServiceTests(t, options, func(*testing.T) session.Service { return adk.SessionService(snapshot.Memory()) })
	})
}

func TestAStaleSessionCannotAppend(t *testing.T) {
	sessions := adk.SessionService(snapshot.Memory())
	first := must(sessions.Create(t.Context(), &session.CreateRequest{AppName: "a", UserID: "u", SessionID: "s"})).Session
	second := must(sessions.Get(t.Context(), &session.GetRequest{AppName: "a", UserID: "u", SessionID: "s"})).Session
	if err := sessions.AppendEvent(t.Context(), first, &session.Event{ID: "1"}); err != nil {
		t.Fatal(err)
	}
	if err := sessions.AppendEvent(t.Context(), second, &session.Event{ID: "2"}); !errors.Is(err, snapshot.ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestConcurrentSessionsLoseNoSharedState(t *testing.T) {
	const writers = 8
	dir := t.TempDir()
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			request := &session.CreateRequest{AppName: "a", UserID: "u", State: map[string]any{fmt.Sprint("app:", i): i, fmt.Sprint("user:", i): i}}
			if _, err := adk.SessionService(snapshot.Dir(dir)).Create(t.Context(), request); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	later := must(adk.SessionService(snapshot.Dir(dir)).Create(t.Context(), &session.CreateRequest{AppName: "a", UserID: "u"}))
	if state := sessiontestsuite.Snapshot(later.Session).State; len(state) != 2*writers {
		t.Errorf("the state is %v", state)
	}
}

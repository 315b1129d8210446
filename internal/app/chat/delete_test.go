package chat

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestAnEditedChatLeavesNothingBehindItsSessions(t *testing.T) {
	c := newWorld(t).client("alice", headerChat, "1")
	c.send("first")
	c.edit(1, "second")
	middle := c.sessions()[0].Ref
	c.edit(1, "third")
	rig.Must(t, c.rt.Session(middle).Delete(t.Context()))
	c.send("fourth")
	rig.Equal(t, "sessions once an abandoned one is deleted", len(c.sessions()), 2)

	_, _, err := c.rt.DeleteUser(t.Context(), "alice")
	rig.Must(t, err)
	for log, err := range c.rt.Store().List(t.Context(), "") {
		if key := rig.Value(log, err).Key; !strings.HasPrefix(key, "catalog/") {
			t.Errorf("%s is left", key)
		}
	}
}

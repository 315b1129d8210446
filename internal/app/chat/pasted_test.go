package chat

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestAChatWithAPastedKeyStaysInItsSession(t *testing.T) {
	const key = "a-key-that-the-server-holds"
	c := newWorld(t).client("alice", headerChat, "1")
	c.rt.Redact(key)
	c.send("Use these excerpts\nis " + key + " good?")
	c.messages[0].Content = "is " + key + " good?"
	c.send("and " + key + " now?")
	c.send("and then?")
	rig.Equal(t, "sessions", len(c.sessions()), 1)
	rig.Equal(t, "the model reads the key", strings.Contains(c.asked().Text(), key), false)
}

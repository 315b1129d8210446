package chat

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// secondTab returns what sends a message after the chat as it now stands.
func (c *client) secondTab() func(ctx context.Context, text string) (string, error) {
	tab := *c
	tab.stream = true // so that its turn ends with its request
	return func(ctx context.Context, text string) (string, error) {
		return tab.complete(ctx, append(slices.Clip(tab.messages), from("user", text))...)
	}
}

func TestAMessageThatAnEditOvertakesRunsNothing(t *testing.T) {
	bothWays(t, func(w *world, c *client) {
		c.send("first")
		send := c.secondTab()
		w.store.pause.Store(&pause{"read chats/", func() { c.edit(1, "edited") }})
		_, err := send(w.Context(), "read {}")
		rig.ErrorContains(w, err, "409")
		w.wantRuns(0)
		rig.Equal(w, "the model's latest prompt", w.asked().Prompt(), "edited")
	})
}

func TestAnEditStopsATurnThatBeganWhileItForked(t *testing.T) {
	w := newWorld(t)
	c := w.client("alice", headerChat, "1")
	c.send("first")
	left, send := w.rt.Session(w.sessions()[0].Ref), c.secondTab()
	var sending sync.WaitGroup
	t.Cleanup(sending.Wait)
	c.store.pause.Store(&pause{"append owned/", func() {
		sending.Go(func() { _, _ = send(t.Context(), "hang") })
		rig.Eventually(t, "the model is asked", func() bool { return w.asked().Prompt() == "hang" })
	}})
	c.edit(1, "edited")
	rig.Equal(t, "the state", rig.Value(left.UpTo(t.Context(), runtime.Latest)).State(), transcript.Canceled)
}

func TestAMessageDoesNotTakeTheBranchOfAnEdit(t *testing.T) {
	for back := 1; back <= 2; back++ {
		t.Run("", func(t *testing.T) {
			w := newWorld(t)
			c := w.client("alice", headerChat, "1")
			c.send("first")
			c.send("second")
			send := c.secondTab()
			w.store.pause.Store(&pause{"append chats/", func() { rig.Value(send(t.Context(), "third")) }})
			_, err := c.complete(t.Context(), append(c.messages[:4-2*back:4-2*back], from("user", "edited"))...)
			rig.ErrorContains(t, err, "409")
			rig.Contains(t, w.asked().Text(), "you said first", "you said second")
			rig.Equal(t, "the model's latest prompt", w.asked().Prompt(), "third")
		})
	}
}

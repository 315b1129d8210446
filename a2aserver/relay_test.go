package a2aserver_test

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
)

func TestRelayedAnswerStreamsOnce(t *testing.T) {
	w := newWorld(t)
	w.config.Relay = new(true)
	c := w.serve(a2aserver.Options{}).client()
	var streamed string
	task := fold(c.stream(text("a", `call helper {"request":"stall"}`)), func(event a2a.Event) {
		streamed += chunkText(event)
		if chunkText(event) == "Half " { // while the subagent is still writing
			w.release()
		}
	})
	wantAnswer(t, task, "Half and half.")
	if want := "Let me see.Half and half."; streamed != want {
		t.Errorf("streamed %q, want %q", streamed, want)
	}

	// What the subagent says before a call of its own is no part of the answer.
	wantAnswer(t, fold(c.stream(text("b", `call helper {"request":"call echo {}"}`)), func(a2a.Event) {}), "The tool said: {}")
}

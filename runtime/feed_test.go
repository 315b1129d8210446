package runtime_test

import (
	"context"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func (w *world) streams(write func(stream func(model.Delta))) {
	w.opts.Models = func(*revision.Model) (model.Model, error) {
		return modelFunc(func(_ context.Context, _ *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
			write(stream)
			return scripted.Say("done"), nil
		}), nil
	}
}

// It measures the heap, so it runs alone.
func TestStreamedPiecesCostNoMoreThanTheirText(t *testing.T) {
	const pieces, piece = 400_000, " word"
	w := newWorld(t, scripted.Replies())
	w.streams(func(stream func(model.Delta)) {
		before := heapInUse()
		for range pieces {
			stream(model.Delta{Text: piece})
		}
		if held := heapInUse() - before; held > 4*pieces*len(piece) {
			t.Errorf("a turn holds %d bytes for each piece", held/pieces)
		}
	})
	var shown strings.Builder
	for event, err := range w.session().Turn(t.Context(), w.revision(), say("go")) {
		isError(t, err, nil)
		if event.Delta != nil {
			shown.WriteString(event.Delta.Text)
		}
	}
	equal(t, shown.String() == strings.Repeat(piece, pieces), true)
}

func TestASlowReaderGetsEachPieceOnceAndInOrder(t *testing.T) {
	reading, written := make(chan struct{}), make(chan struct{})
	w := newWorld(t, scripted.Replies())
	w.streams(func(stream func(model.Delta)) {
		stream(model.Delta{Reasoning: "a"})
		<-reading
		for _, delta := range []model.Delta{{Reasoning: "b"}, {Reasoning: "c", Text: "D"}, {Text: "E"}, {Reasoning: "f"}, {Text: "G"}} {
			stream(delta)
		}
		close(written)
	})
	var shown string
	for event, err := range w.session().Turn(t.Context(), w.revision(), say("go")) {
		isError(t, err, nil)
		if event.Delta == nil {
			continue
		}
		if shown == "" {
			close(reading)
			<-written
		}
		shown += event.Delta.Reasoning + event.Delta.Text
	}
	equal(t, shown, "abcDEfG")
}

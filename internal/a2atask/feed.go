package a2atask

import (
	"context"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/chanx"
)

// chunkInterval is how long streamed text is gathered after a chunk has been sent.
const chunkInterval = 25 * time.Millisecond

// A Feed carries events to one client. Adding never blocks, and text that the client has yet to get is merged
// into one chunk, so that a slow client costs the turn nothing.
type Feed struct {
	wake chan struct{}

	mu      sync.Mutex
	dialect Dialect // nil sends chunks as they are
	queue   []a2a.Event
	text    strings.Builder // all the text of the queue's last event, once more was merged into it
	closed  bool
	err     error
}

func newFeed() *Feed { return &Feed{wake: make(chan struct{}, 1)} }

// openChunk returns the event if it is streamed text that more may follow.
func openChunk(event a2a.Event) *a2a.TaskArtifactUpdateEvent {
	if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && !update.LastChunk {
		return update
	}
	return nil
}

func (f *Feed) add(events ...a2a.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range events {
		if f.closed || f.merge(event) {
			continue
		}
		f.seal()
		f.queue = append(f.queue, event)
		chanx.Signal(f.wake)
	}
}

// open adds the first events.
func (f *Feed) open(dialect Dialect, events []a2a.Event) {
	f.mu.Lock()
	f.dialect = dialect
	f.mu.Unlock()
	f.add(events...)
}

func (f *Feed) merge(event a2a.Event) bool {
	next, ok := event.(*a2a.TaskArtifactUpdateEvent)
	if !ok || !next.Append || next.LastChunk || len(f.queue) == 0 {
		return false
	}
	last := openChunk(f.queue[len(f.queue)-1])
	if last == nil || !last.Append { // the first chunk leaves as it is
		return false
	}
	if f.text.Len() == 0 {
		f.text.WriteString(last.Artifact.Parts[0].Text())
	}
	f.text.WriteString(next.Artifact.Parts[0].Text())
	return true
}

// seal puts the merged text into the queue's last event. It copies, since other feeds share the event.
func (f *Feed) seal() {
	if f.text.Len() == 0 {
		return
	}
	merged := *openChunk(f.queue[len(f.queue)-1])
	artifact := *merged.Artifact
	artifact.Parts, merged.Artifact = a2a.ContentParts{a2a.NewTextPart(f.text.String())}, &artifact
	f.queue[len(f.queue)-1] = &merged
	f.text.Reset()
}

// close ends the feed after the events so far, with err unless that is nil.
func (f *Feed) close(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		f.closed, f.err = true, err
		chanx.Signal(f.wake)
	}
}

// take empties the queue. While text is being gathered, it leaves one that holds nothing else.
func (f *Feed) take(gathering bool) (events []a2a.Event, closed bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if gathering && !f.closed && len(f.queue) == 1 {
		if chunk := openChunk(f.queue[0]); chunk != nil && chunk.Append {
			return nil, false, nil
		}
	}
	f.seal()
	events, f.queue = f.queue, nil
	return events, f.closed, f.err
}

// Events yields what is added until the feed is closed or ctx ends. It can be used once.
func (f *Feed) Events(ctx context.Context) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		defer f.close(nil)
		var gathered <-chan time.Time // nil unless text is being gathered
		for {
			select {
			case <-f.wake:
			case <-gathered:
				gathered = nil
			case <-ctx.Done():
				yield(nil, ctx.Err())
				return
			}
			events, closed, err := f.take(gathered != nil)
			for _, event := range events {
				if chunk := openChunk(event); chunk != nil && f.dialect != nil { // set before any event was added
					event = f.dialect.Chunk(chunk)
				}
				if !yield(event, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, err)
			}
			if closed {
				return
			}
			if len(events) > 0 && openChunk(events[len(events)-1]) != nil {
				gathered = time.After(chunkInterval)
			}
		}
	}
}

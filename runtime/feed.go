package runtime

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/runtime/transcript"
)

// A feed hands a live turn's events to any number of readers. Writing never waits for a reader.
type feed struct {
	mu     sync.Mutex
	events []Event
	// text and reasoning are those of the latest Delta, which grows while it is the last event.
	text, reasoning strings.Builder
	closed          bool
	err             error
	// changed is made by a reader that has caught up, and closed by the next write.
	changed chan struct{}
}

func (f *feed) write(event Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
	f.wake()
}

// stream joins a piece to the one before if it can, since an event takes many times the memory of a word.
func (f *feed) stream(piece Delta) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.events) == 0 || !piece.continues(f.events[len(f.events)-1].Delta) {
		f.events = append(f.events, Event{})
		f.text.Reset()
		f.reasoning.Reset()
	}
	f.text.WriteString(piece.Text)
	f.reasoning.WriteString(piece.Reasoning)
	piece.Text, piece.Reasoning = f.text.String(), f.reasoning.String()
	f.events[len(f.events)-1].Delta = &piece
	f.wake()
}

// continues reports whether d can be joined to last, which may be nil. In a Delta, reasoning comes before text.
func (d *Delta) continues(last *Delta) bool {
	return last != nil && last.Scope == d.Scope && (d.Reasoning == "" || last.Text == "")
}

// without returns what d has gained since it was earlier.
func (d *Delta) without(earlier *Delta) *Delta {
	rest := *d
	rest.Text, rest.Reasoning = d.Text[len(earlier.Text):], d.Reasoning[len(earlier.Reasoning):]
	return &rest
}

func (f *feed) close(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed, f.err = true, err
	f.wake()
}

func (f *feed) abridge(index int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events[index].Entry = f.events[index].Entry.Abridge(transcript.AbridgedBytes)
}

// warnings returns the first few that differ, without the notices of retries.
func (f *feed) warnings() (warnings []string) {
	const most, longest = 16, 1 << 10
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range f.events {
		if event.Warning == "" || event.RetryIn > 0 || len(warnings) == most {
			continue
		}
		if warning := fmt.Sprintf("%.*s", longest, event.Warning); !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// unfinished returns the text for the user that has been streamed since the last whole reply.
func (f *feed) unfinished() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var text strings.Builder
	for _, event := range f.events {
		switch {
		case event.Entry != nil && event.Entry.Reply != nil:
			text.Reset()
		case event.Delta != nil && event.Delta.ForUser():
			text.WriteString(event.Delta.Text)
		}
	}
	return text.String()
}

func (f *feed) wake() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// read yields every event from the first, until the feed closes, ctx ends or yield returns false.
// Once the turn's sender has had a large result, other readers get it abridged.
func (f *feed) read(ctx context.Context, sender bool, yield func(Event, error) bool) {
	var last *Delta // of the event before next, as it was read
	for next := 0; ; {
		f.mu.Lock()
		var had *Delta
		if last != nil && last != f.events[next-1].Delta {
			had, next = last, next-1
		}
		events, closed, err := slices.Clone(f.events[next:]), f.closed, f.err
		if len(events) == 0 && f.changed == nil {
			f.changed = make(chan struct{})
		}
		changed := f.changed
		f.mu.Unlock()

		for i, event := range events {
			last = event.Delta
			if i == 0 && had != nil {
				event.Delta = last.without(had)
			}
			if !yield(event, nil) {
				return
			}
			events[i] = Event{}
			if sender && event.Entry != nil {
				f.abridge(next + i)
			}
		}
		next += len(events)
		switch {
		case closed && err != nil:
			yield(Event{}, err)
			return
		case closed:
			return
		case len(events) > 0:
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			yield(Event{}, context.Cause(ctx))
			return
		}
	}
}

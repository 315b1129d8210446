package playground

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// frameTime is the least time between two views, and idleTime the most, which keeps the page's clocks going.
	frameTime = 40 * time.Millisecond
	idleTime  = 250 * time.Millisecond
	// bytesPerFrame makes a long answer come in fewer views, since each view holds all of it.
	bytesPerFrame = 16 << 10
)

// A draft is what has been streamed of a reply.
type draft struct{ text, reasoning strings.Builder }

// progress gathers a turn's events.
type progress struct {
	turn     transcript.Turn
	drafts   map[string]*draft // by scope
	streamed int
}

func (p *progress) add(event runtime.Event) {
	switch entry, delta := event.Entry, event.Delta; {
	case entry != nil:
		p.turn.Entries = append(p.turn.Entries, entry)
		if entry.Reply != nil {
			delete(p.drafts, entry.Scope)
		}
	case delta != nil:
		if p.drafts[delta.Scope] == nil {
			p.drafts[delta.Scope] = &draft{}
		}
		p.drafts[delta.Scope].text.WriteString(delta.Text)
		p.drafts[delta.Scope].reasoning.WriteString(delta.Reasoning)
		p.streamed += len(delta.Text)
	}
}

// A frame is a line of the watch stream.
type frame struct {
	View  *turnView `json:"view,omitzero"`
	Error string    `json:"error,omitzero"`
}

// watch streams whole views of a turn until it ends or waits. The page so needs no logic to catch up after a reload.
func (s *Server) watch(w http.ResponseWriter, r *http.Request) {
	events := make(chan runtime.Event)
	var failure error
	go func() {
		defer close(events)
		for event, err := range s.session(r).Watch(r.Context(), r.URL.Query().Get("task")) {
			failure = err
			if err == nil {
				events <- event
			}
		}
	}()

	w.Header().Set("Content-Type", "application/x-ndjson")
	p := &progress{drafts: map[string]*draft{}}
	// A failed write cancels the request's context, which ends the events.
	send := func(f frame) { _, _ = writeLine(w, f), http.NewResponseController(w).Flush() }
	due, changed := time.NewTimer(idleTime), false
	defer due.Stop()
	for {
		select {
		case event, open := <-events:
			if !open && errors.Is(failure, runtime.ErrMoved) {
				return // the page connects again
			} else if !open && failure != nil {
				send(frame{Error: failure.Error()})
				return
			} else if !open {
				send(frame{View: s.view(&p.turn, nil)})
				return
			}
			p.add(event)
			if !changed {
				changed = true
				due.Reset(frameTime * time.Duration(1+p.streamed/bytesPerFrame))
			}
		case <-due.C:
			// A turn that seems to wait may only be halfway through its past, so that view is left to the last frame.
			if len(p.turn.Entries) > 0 && p.turn.State() == transcript.Working {
				send(frame{View: s.view(&p.turn, p.drafts)})
			}
			changed = false
			due.Reset(idleTime)
		}
	}
}

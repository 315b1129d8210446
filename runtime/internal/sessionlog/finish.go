package sessionlog

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// CloseAbandoned returns the entries that end a turn whose process is gone.
func CloseAbandoned(turn *transcript.Turn) []*transcript.Entry {
	return CloseTurn(turn, &transcript.Ended{
		State:   transcript.Failed,
		Reason:  transcript.ReasonInterrupted,
		Message: "the turn was interrupted: its process stopped, or could not reach the store, before it finished",
	}, nil)
}

// CloseTurn returns the entries that end a turn: a result for each call that has none, then ended.
// A call is taken to have begun unless it waits on one of the given requests for approval.
func CloseTurn(turn *transcript.Turn, ended *transcript.Ended, waiting []transcript.Request) []*transcript.Entry {
	waiting = slices.Concat(waiting, decidedButUnsent(turn))
	entries := turn.Unanswered()
	for _, entry := range entries {
		result := entry.Result
		result.Status = transcript.StatusInterrupted
		text := OutcomeUnknown
		if slices.ContainsFunc(waiting, func(r transcript.Request) bool { return r.Remote == nil && r.Call.ID == result.CallID }) {
			result.Status, text = transcript.StatusCanceled, NotRun+"the turn ended while it waited for a person."
		}
		result.Parts = transcript.Text(text)
	}
	return append(entries, &transcript.Entry{Ended: ended})
}

// decidedButUnsent returns the requests of a turn that was handed over with their decision, before their calls were sent.
func decidedButUnsent(turn *transcript.Turn) []transcript.Request {
	handover := turn.Handover()
	if handover == nil {
		return nil
	}
	requests := Requests(Answered(&transcript.Turn{Entries: turn.Entries[:len(turn.Entries)-1]}))
	return slices.DeleteFunc(requests, func(r transcript.Request) bool { return !slices.Contains(handover.Unsent, r.Call.ID) })
}

// OutcomeUnknown is the result of a call that may have been running when its process stopped.
const OutcomeUnknown = "The call was interrupted, so its outcome is unknown: it may have run. Check its effect before you repeat it."

// NotRun starts the result of a call that certainly did not run.
const NotRun = "The call was not run: "

// CloseCanceled returns the entries that cancel a turn.
func CloseCanceled(turn *transcript.Turn) []*transcript.Entry {
	return CloseTurn(turn, &transcript.Ended{State: transcript.Canceled}, Requests(turn.Asked()))
}

// Requests returns all that a waiting turn has asked or is yet to ask. asked may be nil.
func Requests(asked *transcript.Asked) []transcript.Request {
	if asked == nil {
		return nil
	}
	return slices.Concat(asked.Requests, asked.Held)
}

// Answered returns what a turn's last entry answers, or nil if that is no Decided.
func Answered(turn *transcript.Turn) *transcript.Asked {
	if last := len(turn.Entries) - 1; turn.Entries[last].Decided != nil {
		return turn.Entries[last-1].Asked
	}
	return nil
}

// Finish commits the turn's last entry and frees the session. asked is the requests of calls that have not run.
// It returns the entry that the store ends the turn with, which differs from last if a commit has failed.
func (w *Writer) Finish(last *transcript.Entry, asked []transcript.Request) (*transcript.Entry, error) {
	w.stopTimers()
	err := w.closeCalls(last.Ended, asked)
	if err == nil {
		err = w.commit(last)
	}
	l := w.lock()
	defer w.unlock()
	defer running.add(w.taskID, -1)
	l.writer = nil
	if err != nil {
		return w.salvage(l, err, asked)
	}
	l.Append(last, 0)
	return last, nil
}

// closeCalls gives every call a result before the turn ends.
func (w *Writer) closeCalls(ended *transcript.Ended, waiting []transcript.Request) error {
	if ended == nil || ended.State == transcript.Completed && !w.resumed {
		return nil
	}
	if ended.State == transcript.Completed {
		// Calls are left only if they waited in a subagent that has since been taken away.
		waiting = Requests(w.answered)
	}
	open, err := w.lock().Open()
	w.unlock()
	if err != nil {
		return err
	}
	entries := CloseTurn(open, ended, waiting)
	return w.Stage(entries[:len(entries)-1]...)
}

// salvage finds out from the store what became of a turn whose commit failed, and closes it if it is still open.
func (w *Writer) salvage(l *Locked, cause error, asked []transcript.Request) (*transcript.Entry, error) {
	known, _ := l.Entries(l.stored, l.Len()) // all were made here, so none needs decoding
	l.forget()
	if err := l.Refresh(w.ctx); err != nil {
		return nil, cause
	}
	n := l.TurnOf(w.taskID)
	if n < 0 {
		return nil, fmt.Errorf("the session was deleted or replaced during the turn: %w", cause)
	}
	stored, err := l.Turn(n)
	if err != nil {
		return nil, err
	}
	takenOver := func(e *transcript.Entry) bool { return e.Index > w.first && e.Resumed() != nil }
	if slices.ContainsFunc(stored.Entries, takenOver) || stored.Handover() != nil {
		return nil, ErrMoved
	}
	if stored.State() != transcript.Working {
		return stored.Last(), nil
	}
	if errors.Is(cause, snapshot.ErrConflict) {
		return nil, cause
	}
	// A store that was only slow will take the turn's next commits, so the turn goes on as it does after a crash.
	if slow, ok := errors.AsType[net.Error](cause); ok && slow.Timeout() && stored.Runner().Resumable {
		return nil, ErrMoved
	}
	ended := &transcript.Ended{State: transcript.Failed, Reason: transcript.ReasonStore, Message: snapshot.Redact(cause)}
	entries := CloseTurn(stored, ended, asked)
	for i, entry := range entries[:len(entries)-1] {
		arrived := func(e *transcript.Entry) bool { return e.Result != nil && e.Result.CallID == entry.Result.CallID }
		if j := slices.IndexFunc(known, arrived); j >= 0 {
			entries[i].Result = known[j].Result
		}
	}
	err = l.Commit(w.ctx, entries)
	if err != nil && len(entries) > 1 {
		// A result may be the very thing that the store has no room for.
		entries = CloseTurn(stored, ended, asked)
		err = l.Commit(w.ctx, entries)
	}
	if err != nil {
		return nil, cause
	}
	return entries[len(entries)-1], nil
}

package transcript

import "time"

// A Beat is about the process that runs a turn, and no model or client sees it.
// With no field set it is a heartbeat, which shows that a turn with nothing to commit is still running.
type Beat struct {
	// Resumed is the process that takes the turn over.
	Resumed *Runner `json:"resumed,omitzero"`
	// Elapsed, with Resumed, is how much of its time budget the turn has used.
	Elapsed time.Duration `json:"elapsed_ns,omitzero"`
	// Handover means that the process has stopped work on the turn.
	Handover *Handover `json:"handover,omitzero"`
	// Remote is the task that a remote agent has begun for a call.
	Remote *Remote `json:"remote,omitzero"`
}

// A Handover leaves a turn to the next process. It holds for that one only.
type Handover struct {
	// Unsent has the ids of the open calls that have not reached their tools. Any other may have.
	Unsent []string `json:"unsent,omitzero"`
	// Held is what a person is yet to be asked.
	Held []Request `json:"held,omitzero"`
}

// Resumed returns the process that takes a turn over with this entry, or nil.
func (e *Entry) Resumed() *Runner {
	if e.Beat == nil {
		return nil
	}
	return e.Beat.Resumed
}

// Handover returns the entry's handover, or nil.
func (e *Entry) Handover() *Handover {
	if e.Beat == nil {
		return nil
	}
	return e.Beat.Handover
}

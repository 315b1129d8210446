// Package approvals lists and decides the calls that wait for approval, in a store or on a server.
package approvals

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A Backend is where calls wait.
type Backend interface {
	// List returns the calls of the agents, by "namespace/name", that wanted selects. With an error it returns those that it found.
	List(ctx context.Context, wanted func(agent string) bool) ([]Call, error)
	// Decide returns once the decisions are stored, with what the person should know of the turn, if anything.
	Decide(ctx context.Context, batch Batch) (note string, err error)
}

// A Call waits for approval.
type Call struct {
	// ID stands for this call alone. A task's id would also stand for what the task asks next, which nobody has seen.
	ID        string          `json:"id"`
	Tool      string          `json:"tool"`
	Arguments transcript.JSON `json:"arguments"`
	Wait

	request string
}

// A Wait is what the calls of one task have in common.
type Wait struct {
	Agent     string    `json:"agent"`
	Session   string    `json:"session"`
	Task      string    `json:"task"`
	Requester string    `json:"requester"`
	Since     time.Time `json:"since"`
	Expires   time.Time `json:"expires,omitzero"`
}

func (w Wait) calls(requests []transcript.Request) (calls []Call) {
	for _, request := range requests {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", w.Task, request.ID, request.Call.Name, request.Call.ID))
		arguments, _ := request.Call.Object() // a call with other arguments fails, and does not wait
		calls = append(calls, Call{ID: fmt.Sprintf("%x", sum[:6]), Tool: request.Tool(), Arguments: arguments, Wait: w, request: request.ID})
	}
	return calls
}

// A Batch is the calls of one task, which are decided together, each with its decision.
type Batch struct {
	Calls     []Call
	Decisions []transcript.Decision
}

// A Verdict is what a person says of the calls that they name.
type Verdict struct {
	Approve bool
	// RejectRest rejects the calls that wait with those. Reason explains any rejection.
	RejectRest bool
	Reason     string
}

// On returns a batch for each task that has a call with one of the ids. With an error it returns none.
func (v Verdict) On(waiting []Call, ids []string) (batches []Batch, _ error) {
	var tasks []string
	for _, id := range ids {
		i := slices.IndexFunc(waiting, func(call Call) bool { return call.ID == id })
		if i < 0 {
			return nil, fmt.Errorf(`no call with the id %q waits: it may have been decided or have expired; "bridle approvals list" shows those that you can decide`, id)
		}
		if !slices.Contains(tasks, waiting[i].Task) {
			tasks = append(tasks, waiting[i].Task)
		}
	}
	batches = make([]Batch, len(tasks))
	for _, call := range waiting {
		i, named := slices.Index(tasks, call.Task), slices.Contains(ids, call.ID)
		if i < 0 {
			continue
		}
		if !named && !v.RejectRest {
			return nil, fmt.Errorf("the call %s to %s waits in the same task and needs a decision too: name it as well, or pass --reject-rest", call.ID, call.Tool)
		}
		decision := transcript.Decision{ID: call.request, Approved: named && v.Approve}
		if !decision.Approved {
			decision.Reason = v.Reason
		}
		batches[i].Calls, batches[i].Decisions = append(batches[i].Calls, call), append(batches[i].Decisions, decision)
	}
	return batches, nil
}

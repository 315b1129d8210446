// Package transcript defines the entries that a session is made of, their encoding, and views of them.
//
// A session is an append-only list of entries. The model's request, the A2A task and the delegation tree
// are all derived from that list. The package does no I/O.
package transcript

import "time"

// An Entry is one fact in a session. Exactly one of its pointer fields is set.
// An entry is never changed once it has been appended.
type Entry struct {
	// Index is the entry's position in its session. A Log sets it.
	Index int       `json:"-"`
	Time  time.Time `json:"time"`
	// Thread names the conversation that the entry belongs to: empty for the root agent, else one per subagent.
	Thread string `json:"thread,omitzero"`
	// Scope is the id of the call that the subagent is answering. It is empty for the root agent.
	Scope string `json:"scope,omitzero"`
	// Agent is the path of the subagent that made the entry, if the thread had been transferred to it.
	Agent string `json:"agent,omitzero"`
	// Warnings, on an Asked or Ended entry, is what has gone wrong since the turn began or resumed without stopping it.
	Warnings []string `json:"warnings,omitzero"`
	// Abridged means that this is a copy with only the start of a large message or result. See [Entry.Abridge].
	Abridged bool `json:"-"`

	Opened    *Opened    `json:"opened,omitzero"`
	Revised   *Revised   `json:"revised,omitzero"`
	Started   *Started   `json:"started,omitzero"`
	Delegated *Delegated `json:"delegated,omitzero"`
	Note      *Note      `json:"note,omitzero"`
	Reply     *Reply     `json:"reply,omitzero"`
	Result    *Result    `json:"result,omitzero"`
	Asked     *Asked     `json:"asked,omitzero"`
	Decided   *Decided   `json:"decided,omitzero"`
	Summary   *Summary   `json:"summary,omitzero"`
	Trimmed   *Trimmed   `json:"trimmed,omitzero"`
	Beat      *Beat      `json:"beat,omitzero"`
	Ended     *Ended     `json:"ended,omitzero"`
}

// AskedModel reports whether the entry is a reply that took a call of the agent's model, which makes it a step.
func (e *Entry) AskedModel() bool { return e.Reply != nil && e.Reply.Relayed == "" }

// Usage returns the tokens that a reply or a summary took. Any other entry took none.
func (e *Entry) Usage() Usage {
	switch {
	case e.Reply != nil:
		return e.Reply.Usage
	case e.Summary != nil:
		return e.Summary.Usage
	}
	return Usage{}
}

// Opened is the first entry of every session.
type Opened struct {
	Session    string `json:"session"`
	Agent      string `json:"agent"` // namespace/name
	User       string `json:"user,omitzero"`
	Revision   string `json:"revision"`
	ForkedFrom string `json:"forked_from,omitzero"`
	// NoAsk means that the session began with Started.NoAsk, which all of its turns then have.
	NoAsk bool `json:"no_ask,omitzero"`
}

// Revised moves the session to another revision from the next turn on.
type Revised struct {
	Revision string `json:"revision"`
}

// Started opens a turn, which is one A2A task.
type Started struct {
	TaskID    string `json:"task_id"`
	MessageID string `json:"message_id,omitzero"`
	Parts     []Part `json:"parts"`
	// Original is a digest of the message as it was sent, if a credential has been taken out of it.
	Original string `json:"original,omitzero"`
	// OutputSHA256 is set when the answer must match a schema. The root's text is then not for display:
	// the answer is Ended.Output.
	OutputSHA256 string `json:"output_sha256,omitzero"`
	Runner       Runner `json:"runner,omitzero"`
	// NoAsk means that the turn has no ask_user.
	NoAsk bool `json:"no_ask,omitzero"`
	// Account is the one on whose authority the turn runs, if that can be revoked.
	Account string `json:"account,omitzero"`
	// Posts has the digests of the bodies that a hook made the message of.
	Posts []string `json:"posts,omitzero"`
}

// A Runner is the process that runs a turn. Others use it to tell a crashed turn from a slow one.
type Runner struct {
	// Host and PID are for people. ID is random, and empty in a turn of the first release.
	Host string `json:"host"`
	PID  int    `json:"pid"`
	ID   string `json:"id,omitzero"`
	// Resumable means that a server is to carry on with the turn if this process stops.
	Resumable bool `json:"resumable,omitzero"`
	// NeedsCaller means that the turn forwards its caller's credentials, which only this process has.
	NeedsCaller bool `json:"needs_caller,omitzero"`
}

// Delegated hands a request to a subagent. It opens a scope.
type Delegated struct {
	Agent   string `json:"agent"` // path of binding names from the root, joined by "/"
	Request string `json:"request"`
}

// A Note is context that the model reads with the request: recalled memories, or a tool server that is down.
type Note struct {
	Text string `json:"text"`
}

// A Summary stands in, for the model only, for the thread's entries before Keep.
type Summary struct {
	Text string `json:"text"`
	// Keep is the index in the session of the first entry that the model still sees in full.
	Keep int `json:"keep"`
	// Request is the index of the request being worked on, when that lies before Keep. It is never summarised.
	Request int    `json:"request,omitzero"`
	Model   string `json:"model,omitzero"`
	Usage   Usage  `json:"usage,omitzero"`
}

// Trimmed shortens, for the model only, what the thread has gained since its last reply.
// It is stored with the reply that the shorter request won. Earlier releases stored the zero Trimmed, which leaves all of that out.
type Trimmed struct {
	// Bytes, unless it is zero, is how much of each result the model still sees.
	Bytes int `json:"bytes"`
	// LeftOut holds the indexes of the messages and results that the provider refuses. A note stands in for each.
	LeftOut []int `json:"left_out,omitzero"`
}

// Ended closes a turn. Every call of the turn has a result by then.
type Ended struct {
	State State `json:"state"`
	// Reason and Message say why a turn did not complete.
	Reason  Reason `json:"reason,omitzero"`
	Message string `json:"message,omitzero"`
	// Output is the validated answer of an agent that has an output schema.
	Output JSON `json:"output,omitzero"`
	// Unfinished is what the user had been streamed of the reply that a cancel cut off, up to AbridgedBytes. No model sees it.
	Unfinished string `json:"unfinished,omitzero"`
}

// State is where a turn stands.
type State string

// The states of a turn. The last three are final.
const (
	Working   State = "working"
	Waiting   State = "waiting"
	Completed State = "completed"
	Failed    State = "failed"
	Canceled  State = "canceled"
)

// Final reports whether the state can no longer change.
func (s State) Final() bool { return s != Working && s != Waiting }

// A Reason is the kind of failure that ended a turn.
type Reason string

// The reasons for a failed turn.
const (
	ReasonInterrupted   Reason = "interrupted"       // its process died or shut down
	ReasonAttempts      Reason = "too_many_attempts" // it lost one process after another
	ReasonRevoked       Reason = "revoked"           // its user's token or its agent's key was taken away
	ReasonStepBudget    Reason = "step_budget"
	ReasonTokenBudget   Reason = "token_budget"
	ReasonTimeBudget    Reason = "time_budget"
	ReasonRepeat        Reason = "repeated_call"
	ReasonOutputLimit   Reason = "output_limit"
	ReasonEmptyReply    Reason = "empty_reply"
	ReasonOutputInvalid Reason = "output_validation_failed"
	ReasonModel         Reason = "model_error"
	ReasonRejected      Reason = "request_rejected" // the provider refused the request's content or size
	ReasonStore         Reason = "store_error"
	ReasonInternal      Reason = "internal_error"
)

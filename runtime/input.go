package runtime

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// Input is a message to a session: a new request, or the answer to what a turn waits for.
type Input struct {
	// TaskID names the waiting turn that is being answered. It may be empty when there are Decisions.
	TaskID string
	// MessageID, when set, makes a resend harmless: the same id and parts give the events of the first send.
	MessageID string
	// Parts is the message. Its text also answers a single question that was asked before it arrived, but never an approval.
	Parts     []transcript.Part
	Decisions []transcript.Decision
	// Caller is who sent the message. An empty Caller.User means the session's.
	Caller toolbridge.Caller
	// Approver is for a program that has had the Decisions from someone other than Caller, and names that person.
	Approver string
	// Metadata becomes attributes of the turn's span. It is not stored.
	Metadata map[string]string
	// Repin moves a session to the revision that is given to Turn. Otherwise it keeps the prompts and models of its own,
	// and may call only what both allow.
	Repin bool
	// NoAsk keeps ask_user from the turn that the message starts, and from its subagents.
	// On a session's first message it holds for the whole session.
	NoAsk bool
	// Post is set for a message from a program.
	Post *Post
	// Gone is for a caller whose turns outlive their senders. If it is closed while the message waits for
	// the session, the message is dropped. It has no effect on a turn that has begun.
	Gone <-chan struct{}

	// NewTaskID is for a caller that keeps the record of tasks itself, as kagent's controller does.
	// The message then always starts a turn, with this id, and cancels one that waits.
	NewTaskID string
	// ContextID stands for the session's ID towards tools and telemetry. Empty means Ref.ID.
	ContextID string

	// original is as in transcript.Started.
	original string
}

func (s *Session) normalize(in *Input) error {
	for _, id := range []string{s.ref.ID, s.ref.User, in.MessageID, in.NewTaskID, in.Approver} {
		if len(id) > maxIDBytes || !utf8.ValidString(id) {
			return fmt.Errorf("%w: an id must be UTF-8 of at most %d bytes", ErrInvalid, maxIDBytes)
		}
	}
	hasContent := func(p transcript.Part) bool { return p.IsFile() || strings.TrimSpace(p.String()) != "" }
	if len(in.Decisions) == 0 && !slices.ContainsFunc(in.Parts, hasContent) {
		return fmt.Errorf("%w: the message is empty", ErrInvalid)
	}
	s.fillIn(in)
	parts, err := asStored(in.Parts)
	if err != nil {
		return fmt.Errorf("%w: a data part is not JSON: %w", ErrInvalid, err)
	}
	in.Parts = parts
	return nil
}

func (s *Session) fillIn(in *Input) {
	in.Caller.User = cmp.Or(in.Caller.User, s.ref.User)
	in.ContextID = cmp.Or(in.ContextID, s.ref.ID)
	in.Repin = in.Repin || s.rt.opts.Repin
}

// asStored returns parts as they will come back from the store, so that a request is the same before and after a wake.
func asStored(parts []transcript.Part) ([]transcript.Part, error) {
	parts = slices.Clone(parts)
	for i := range parts {
		part := &parts[i]
		part.Text = strings.ToValidUTF8(part.Text, "\uFFFD")
		if part.Data != nil {
			data := jsontext.Value(bytes.Clone(part.Data))
			if err := data.Compact(); err != nil {
				return nil, err
			}
			part.Data = transcript.JSON(data)
		}
	}
	return parts, nil
}

// maxIDBytes limits the ids that callers choose, which are kept in memory and written to logs.
const maxIDBytes = 1024

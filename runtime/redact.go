package runtime

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// RedactMessage returns text as an agent's sessions would store it: without the credentials that the runtime holds.
func (r *Runtime) RedactMessage(ctx context.Context, rev *revision.Revision, text string) string {
	return r.messageRedactor(ctx, rev, toolbridge.Caller{}).Text(text)
}

// messageRedactor knows an agent's own keys only if its revision can run here. rev may be nil.
func (r *Runtime) messageRedactor(ctx context.Context, rev *revision.Revision, caller toolbridge.Caller) redact.Redactor {
	agent := &compiledAgent{}
	if rev != nil {
		if compiled, err := r.compile(ctx, rev, rev.Digest); err == nil {
			agent = compiled
		}
	}
	return r.redactorFor(agent).With(caller.Token()).ForMessages()
}

// redact takes credentials out of a message.
func (in *Input) redact(redactor redact.Redactor) {
	sent := in.content()
	in.Parts, in.Decisions = redactor.Parts(in.Parts), redactor.Decisions(in.Decisions)
	if !reflect.DeepEqual(in.content(), sent) {
		in.original = sent.digest()
	}
}

// A content is what tells one message from another with the same id: its decisions, or else its parts.
type content struct {
	Parts     []transcript.Part     `json:"parts,omitempty"`
	Decisions []transcript.Decision `json:"decisions,omitempty"`
	// original is the digest of the content as it was sent, if that differs.
	original string
}

func (in *Input) content() content {
	if len(in.Decisions) > 0 {
		return content{Decisions: in.Decisions, original: in.original}
	}
	return content{Parts: in.Parts, original: in.original}
}

// digest is of the content as it was sent, so that a resend is known to a process that redacts other values.
func (c content) digest() string {
	if c.original != "" {
		return c.original
	}
	hash := sha256.New()
	_ = json.MarshalWrite(hash, c, transcript.Lenient()) // a data part has been checked, and nothing else can fail
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

func (c content) same(other content) bool { return c.digest() == other.digest() }

package chat

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// A chat is one user's conversation with one agent, for the length of a request.
type chat struct {
	*API
	agent   *revision.Revision
	caller  toolbridge.Caller
	request *request
	out     *reply
	// client ends with the request, which a turn may outlive.
	client context.Context

	// id is that of the first session.
	id string
	// token stands in for an id that the client does not send. Approval codes then carry it.
	token    string
	branches []branch
	head     snapshot.Head
	// told holds the codes of the waits whose outcome this reply has given.
	told []string
}

const tokenLength = 16

func randomToken() string { return digest(rand.Text())[:tokenLength] }

// open names a chat by its user and the client's id for it, and never by its content, which two people can share.
func (api *API) open(agent *revision.Revision, caller toolbridge.Caller, request *request, out *reply) (*chat, error) {
	c := &chat{API: api, agent: agent, caller: caller, request: request, out: out}
	switch token := request.token(); {
	case request.chatID() != "":
	case token != "":
		c.token = token
	case request.key() != "":
		c.token = digest(request.key())[:tokenLength]
	case request.retried():
		return nil, invalid("this is a retry of a request that may have run tools; it can be recognised only with the header %s or %s", headerChat, headerKey)
	default:
		c.token = randomToken()
	}
	c.id = "chat-" + digest(caller.User, request.chatID(), c.token)
	return c, nil
}

// answer looks at the chat anew if another request, or an approver, has moved it meanwhile.
func (c *chat) answer(ctx context.Context) (err error) {
	const attempts = 4
	for range attempts {
		err = c.try(ctx)
		if !errors.Is(err, snapshot.ErrConflict) && !errors.Is(err, runtime.ErrFinished) && !errors.Is(err, transcript.ErrDecisions) {
			break
		}
	}
	return err
}

func (c *chat) try(ctx context.Context) error {
	if err := c.loadBranches(ctx); err != nil {
		return err
	}
	if verdict := c.request.verdict(); verdict != nil {
		return c.decide(ctx, verdict)
	}
	p, err := c.locate(ctx, c.session())
	switch {
	case err != nil:
		return err
	case c.request.resends(p.repeated):
		return c.replay(c.session(), p.repeated.turn, p.repeated.index)
	case p.dropped > 0, c.awaitsAnother(p):
		return c.goBack(ctx, p)
	}
	return c.goOn(ctx, p)
}

// goBack answers an edited or regenerated message.
func (c *chat) goBack(ctx context.Context, p point) error {
	if c.request.key() != "" { // a copy may come so late that the chat has left its branch
		for _, b := range c.abandoned() {
			left, err := c.locate(ctx, c.sessionOf(b))
			if err != nil {
				return err
			}
			if c.request.resends(left.repeated) {
				return c.replay(c.sessionOf(b), left.repeated.turn, left.repeated.index)
			}
		}
	}
	if err := c.fork(ctx, p); err != nil {
		return err
	}
	return c.start(ctx, p, true)
}

// goOn answers a message that follows all that the session holds.
func (c *chat) goOn(ctx context.Context, p point) error {
	last, seen := p.last, true
	if from := c.firstUntold(last); from > 0 {
		var err error
		last, err = c.catchUp(ctx, last, from)
		if err != nil {
			return err
		}
		seen = false
	}
	if last != nil && last.Asked() != nil {
		switch {
		case !seen || last.Asked().NeedsApproval():
			return c.remind(last, notPassedOn)
		case !slices.ContainsFunc(c.request.last().parts, transcript.Part.IsFile):
			return c.resume(ctx, last, c.request.answers(last.Asked()))
		}
		if err := c.withdraw(ctx, c.session(), last); err != nil { // an answer holds only text, and a new turn any file
			return err
		}
	}
	missing := slices.DeleteFunc(slices.Clone(c.request.history(p.known)), func(e *exchange) bool { return strings.HasPrefix(e.reply, noticePrefix) })
	if err := c.recall(ctx, c.session(), missing); err != nil {
		return err
	}
	return c.start(ctx, p, len(c.branches) > 1 && lastIndex(last) == c.current().Base)
}

// firstUntold returns the index of the first decision in a turn that was made elsewhere and is news to the chat, or 0.
func (c *chat) firstUntold(turn *transcript.Turn) (index int) {
	if turn == nil {
		return 0
	}
	for i, entry := range turn.Entries {
		switch {
		case inputOf(turn, entry) != nil:
			index = 0
		case entry.Decided != nil && index == 0:
			code := c.code(turn.Entries[i-1])
			tells := func(e *exchange) bool { return strings.Contains(e.reply, code+" was ") }
			if !slices.Contains(c.told, code) && !slices.ContainsFunc(c.request.exchanges, tells) {
				index = entry.Index
			}
		}
	}
	return index
}

// catchUp tells what a turn has done from an entry on, and returns the turn once it has stopped.
func (c *chat) catchUp(ctx context.Context, turn *transcript.Turn, from int) (*transcript.Turn, error) {
	last, err := c.relay(c.session().Watch(c.client, turn.Started().TaskID), turn, from)
	if err != nil {
		return nil, err
	}
	if last.Ended != nil {
		if failure := failureOf(last.Ended); failure != nil {
			c.out.paragraph(noticePrefix + "The agent gave no answer: " + codeSpan(failure.Error()))
		}
	}
	c.out.usage = transcript.Usage{} // it was not this request's doing
	return c.session().UpTo(ctx, last.Index)
}

const systemPreamble = "[Instructions and context from the user's chat client]\n"

// start sends the message as a new turn.
func (c *chat) start(ctx context.Context, p point, firstOfBranch bool) error {
	in := c.input()
	if c.request.system != "" && c.request.label().system != p.system {
		in.Parts = append(in.Parts, transcript.Part{Text: systemPreamble + c.request.system})
	}
	if firstOfBranch {
		if err := c.stopLeft(ctx); err != nil {
			return err
		}
		note, err := c.abandonedNote(ctx)
		if err != nil {
			return err
		}
		if note != "" {
			in.Parts = append(in.Parts, transcript.Part{Text: note})
		}
	}
	err := c.show(c.unlessLeft(ctx, c.session().Turn(ctx, c.agent, in)), nil, 0)
	if !errors.Is(err, runtime.ErrWaiting) {
		return err
	}
	// The turn before this message has come to a wait meanwhile.
	waiting, err := c.session().UpTo(ctx, runtime.Latest)
	if err != nil {
		return err
	}
	return c.remind(waiting, notPassedOn)
}

func (c *chat) resume(ctx context.Context, waiting *transcript.Turn, decisions []transcript.Decision) error {
	in := c.input()
	in.TaskID, in.Decisions = waiting.Started().TaskID, decisions
	return c.show(c.session().Turn(ctx, c.agent, in), waiting, 0)
}

// replay shows what came of the entry at an index, and runs nothing.
func (c *chat) replay(session *runtime.Session, turn *transcript.Turn, from int) error {
	return c.show(session.Watch(c.client, turn.Started().TaskID), turn, from)
}

func (c *chat) input() runtime.Input {
	return runtime.Input{MessageID: c.request.label().String(), Parts: slices.Clip(c.request.last().parts), Caller: c.caller, Gone: c.client.Done()}
}

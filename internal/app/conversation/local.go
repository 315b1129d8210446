package conversation

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// Local is a conversation with an agent in this process.
type Local struct {
	Session  *runtime.Session
	Revision *revision.Revision
	Caller   toolbridge.Caller
	// Repin moves a session that runs an earlier revision to this one.
	Repin bool
	// NoAsk keeps ask_user from the turns that it starts.
	NoAsk bool
}

type goneKey struct{}

// WithSender is for a server whose turns outlive their requests. A message that is sent under the context that it
// returns is dropped if the request ends while the message still waits for its session.
func WithSender(request context.Context) context.Context {
	return context.WithValue(request, goneKey{}, request.Done())
}

// Send implements Conversation.
func (l *Local) Send(ctx context.Context, message Message, observe func(Progress)) (*Outcome, error) {
	in := runtime.Input{TaskID: message.Task, Decisions: message.Decisions, Caller: l.Caller, Repin: l.Repin, NoAsk: l.NoAsk}
	in.Gone, _ = ctx.Value(goneKey{}).(<-chan struct{})
	if message.Text != "" {
		in.Parts = transcript.Text(message.Text)
	}
	run := l.Session.Turn
	if message.Finish {
		run = l.Session.Resume
	}
	return l.follow(ctx, run(ctx, l.Revision, in), observe)
}

// Await sends nothing, and returns the session's last turn once that has stopped working. Canceling ctx leaves it running.
func (l *Local) Await(ctx context.Context, observe func(Progress)) (*Outcome, error) {
	turn, err := l.Session.UpTo(ctx, runtime.Latest)
	if err != nil {
		return nil, err
	}
	return l.follow(ctx, l.Session.WithCaller(l.Caller).Watch(ctx, turn.Started().TaskID), observe)
}

// follow reports a turn's events. With runtime.ErrMoved it also returns the turn so far.
func (l *Local) follow(ctx context.Context, events iter.Seq2[runtime.Event, error], observe func(Progress)) (*Outcome, error) {
	turn, agents := &transcript.Turn{}, map[string]string{}
	for event, err := range events {
		switch entry := event.Entry; {
		case errors.Is(err, runtime.ErrMoved) && len(turn.Entries) > 0:
			return l.outcome(turn), err
		case err != nil:
			return nil, err
		case event.Warning != "":
			observe(Progress{Warning: event.Warning, Retry: event.RetryIn > 0})
		case event.Delta != nil:
			if event.Delta.ForUser() && event.Delta.Text != "" && showsText(turn) {
				observe(Progress{Text: event.Delta.Text})
			}
		case len(turn.Entries) == 0:
			earlier, err := l.Session.SoFar(ctx, entry)
			if err != nil {
				return nil, err
			}
			for _, entry := range earlier.Entries {
				add(turn, agents, entry)
			}
		default:
			add(turn, agents, entry)
			report(entry, cmp.Or(entry.Agent, agents[entry.Scope]), showsText(turn), observe)
		}
	}
	return l.outcome(turn), nil
}

// add extends a turn, and notes in agents which subagent answers each scope.
func add(turn *transcript.Turn, agents map[string]string, entry *transcript.Entry) {
	turn.Entries = append(turn.Entries, entry)
	if entry.Delegated != nil {
		agents[entry.Scope] = entry.Delegated.Agent
	}
}

// showsText is false under an output schema, where only the validated answer may be shown.
func showsText(turn *transcript.Turn) bool { return turn.Started().OutputSHA256 == "" }

func report(entry *transcript.Entry, agent string, withText bool, observe func(Progress)) {
	switch {
	case entry.Reply != nil:
		if entry.Thread == "" && entry.Reply.Text != "" && withText {
			observe(Progress{Text: entry.Reply.Text, Whole: true})
		}
		for _, call := range entry.Reply.Calls {
			observe(Progress{Agent: agent, Call: &call})
		}
	case entry.Result != nil:
		observe(Progress{Agent: agent, Result: entry.Result})
	}
}

// Waiting implements Conversation.
func (l *Local) Waiting(ctx context.Context) (*Outcome, error) {
	turn, err := l.Session.UpTo(ctx, runtime.Latest)
	if errors.Is(err, runtime.ErrNotFound) {
		return nil, nil
	}
	if err != nil || turn.State() != transcript.Waiting {
		return nil, err
	}
	return l.outcome(turn), nil
}

// Cancel implements Conversation.
func (l *Local) Cancel(ctx context.Context, task string) (*Outcome, error) {
	turn, err := l.Session.Withdraw(ctx, l.Revision, runtime.Input{TaskID: task, Caller: l.Caller})
	if err != nil {
		return nil, err
	}
	return l.outcome(turn), nil
}

func (l *Local) outcome(turn *transcript.Turn) *Outcome {
	outcome := &Outcome{
		Session: l.Session.Ref().ID, Task: turn.Started().TaskID, State: turn.State(), Answer: turn.Answer(), Usage: turn.Usage(),
	}
	if ended := turn.Ended(); ended != nil {
		outcome.Output, outcome.Reason, outcome.Error = ended.Output, ended.Reason, ended.Message
	}
	if asked := turn.Asked(); asked != nil {
		outcome.Requests = asked.Requests
	}
	return outcome
}

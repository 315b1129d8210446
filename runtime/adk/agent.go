package adk

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool/toolconfirmation"
	"google.golang.org/genai"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// Agent returns a Bridle agent as an ADK agent, named as the revision is but with "_" for "-". It is sent its node's
// input in a workflow, and otherwise the user's message with what other agents have answered to it.
//
// Each run is one turn in rt's store. When the runner goes over the same user message again, after a confirmation or
// because it is run with a nil message after a crash, the stored turn answers and no call is repeated.
//
// An approval surfaces as ADK's confirmation. So do ask_user's questions, which are its payload: answer them with a
// payload of {"answers": [["…"], …]}. A new message cancels a turn that still waits.
func Agent(rt *runtime.Runtime, rev *revision.Revision) (agent.Agent, error) {
	name := strings.ReplaceAll(rev.Name, "-", "_")
	var running sync.Map // by session id
	return agent.New(agent.Config{
		Name: name, Description: rev.Config.Description,
		Run: func(ctx agent.InvocationContext) iter.Seq2[*session.Event, error] {
			return func(yield func(*session.Event, error) bool) {
				adkSession := ctx.Session()
				id := digest(adkSession.AppName(), adkSession.UserID(), adkSession.ID(), ctx.Branch(), ctx.IsolationScope())
				// Runs on one branch are told apart by their order, so two at once would get the same answer.
				_, busy := running.LoadOrStore(id, true)
				if busy {
					yield(nil, fmt.Errorf("agent %s already runs on this branch: run it with workflow.WithUseSubBranch", name))
					return
				}
				defer running.Delete(id)
				s := &step{
					ctx: ctx, name: name, rev: rev, yield: yield, pass: passOf(ctx),
					session: rt.Session(runtime.Ref{Agent: rev.ID(), ID: "adk-" + id, User: adkSession.UserID()}),
				}
				if err := s.run(); err != nil && !errors.Is(err, errLeft) {
					yield(nil, fmt.Errorf("agent %s: %w", name, err))
				}
			}
		},
	})
}

// errLeft means that the runner wants no more events.
var errLeft = errors.New("the caller has left")

// A step is one run of a Bridle agent under ADK.
type step struct {
	ctx     agent.InvocationContext
	name    string
	rev     *revision.Revision
	session *runtime.Session
	pass    *pass
	yield   func(*session.Event, error) bool
}

func (s *step) run() error {
	if s.pass.request == nil {
		return errors.New("the session has no message from the user")
	}
	// ADK's sequential agent goes on after a step that waits.
	if s.pass.waits(s.ctx.Branch()) {
		return nil
	}
	in, err := s.input()
	if err != nil {
		return err
	}
	turn, err := s.send(in)
	for err == nil && turn.Asked() != nil {
		decisions, open := s.pass.decisions(turn.Asked())
		if len(open) > 0 {
			return s.ask(open)
		}
		turn, err = s.send(runtime.Input{Decisions: decisions})
	}
	if err != nil {
		return err
	}
	return s.finish(turn)
}

// input returns the step's message. If that was sent before, it is the very same, so that the runtime takes it as a resend.
func (s *step) input() (runtime.Input, error) {
	in := runtime.Input{MessageID: fmt.Sprintf("%s-%d", s.pass.requestID, s.pass.answersBy(s.name, s.ctx.Branch()))}
	entries, err := s.session.Entries(s.ctx)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return in, err
	}
	turns := transcript.Turns(entries)
	for _, turn := range slices.Backward(turns) {
		if turn.Started().MessageID == in.MessageID {
			in.Parts = turn.Started().Parts
			return in, nil
		}
	}
	if s.pass.superseded {
		return in, errors.New("the confirmation is for a message that a later one has replaced")
	}
	in.Parts = s.pass.message(s.ctx, s.name)
	if len(turns) > 0 && turns[len(turns)-1].Asked() != nil {
		_, err = s.session.Withdraw(s.ctx, s.rev, runtime.Input{TaskID: turns[len(turns)-1].Started().TaskID})
		return in, err
	}
	return in, nil
}

func (s *step) send(in runtime.Input) (*transcript.Turn, error) {
	config := s.ctx.RunConfig()
	streams := config != nil && config.StreamingMode == agent.StreamingModeSSE
	turn := &transcript.Turn{}
	for event, err := range s.session.Turn(s.ctx, s.rev, in) {
		switch {
		case err != nil:
			return nil, err
		case event.Entry != nil:
			turn.Entries = append(turn.Entries, event.Entry)
		case streams && event.Delta != nil && event.Delta.ForUser() && event.Delta.Text != "":
			piece := s.event(&genai.Part{Text: event.Delta.Text})
			piece.Partial = true
			if !s.yield(piece, nil) {
				return nil, errLeft
			}
		}
	}
	return turn, nil
}

func (s *step) event(parts ...*genai.Part) *session.Event {
	event := session.NewEvent(s.ctx, s.ctx.InvocationID())
	event.Author, event.Branch = s.name, s.ctx.Branch()
	event.Content = genai.NewContentFromParts(parts, genai.RoleModel)
	return event
}

func (s *step) ask(requests []transcript.Request) error {
	event := s.event()
	for _, request := range requests {
		confirmation := toolconfirmation.ToolConfirmation{Hint: "Approve or reject the call to " + request.Label() + "."}
		if len(request.Questions) > 0 {
			confirmation = toolconfirmation.ToolConfirmation{Hint: "Answer the questions.", Payload: request.Questions}
		}
		event.Content.Parts = append(event.Content.Parts, &genai.Part{FunctionCall: &genai.FunctionCall{
			ID: request.ID, Name: toolconfirmation.FunctionCallName,
			Args: map[string]any{"originalFunctionCall": toFunctionCall(request.Call), "toolConfirmation": confirmation},
		}})
		event.LongRunningToolIDs = append(event.LongRunningToolIDs, request.ID)
	}
	event.Actions.Escalate = true // or ADK's loop agent would go round while the step waits
	s.yield(event, nil)
	return nil
}

func (s *step) finish(turn *transcript.Turn) error {
	ended := turn.Ended()
	if ended == nil {
		return cmp.Or(s.ctx.Err(), errors.New("the turn has not ended"))
	}
	if ended.State != transcript.Completed {
		return fmt.Errorf("the turn ended as %s: %s", ended.State, cmp.Or(ended.Message, string(ended.Reason), "it has no answer"))
	}
	event := s.event(&genai.Part{Text: turn.Answer()})
	event.TurnComplete = true
	s.yield(event, nil)
	return nil
}

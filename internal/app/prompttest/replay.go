package prompttest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A role is what one agent, and those that it transferred to, said for one request in a recorded turn.
type role struct {
	agent, request string
	steps          []*recordedStep // those yet to be played
	// awaits is the ids of the calls in the step that was played last.
	awaits []string
}

// rolesOf lists the root's role, and then those of subagents.
func rolesOf(turn *recordedTurn) []*role {
	roles := []*role{{request: string(turn.User), steps: turn.Steps}}
	eachCall(turn.Steps, "", func(agent string, c *recordedCall) {
		if c.Steps != nil {
			roles = append(roles, c.role(agent))
		}
	})
	return roles
}

func (c *recordedCall) role(caller string) *role {
	request, _ := c.arguments()["request"].(string)
	return &role{agent: path.Join(caller, string(c.Name)), request: request, steps: c.Steps}
}

// A replay is the model of every agent, and the summariser. It follows the recorded tree of calls and not the order
// of requests, which differs from run to run when subagents work at once.
type replay struct {
	run *execution

	mu sync.Mutex
	// roles is those whose call has been played.
	roles    []*role
	calls    map[string]*recordedCall // by the id that they were played with
	compared map[*recordedAgent]bool
}

func (r *replay) begin(turn *recordedTurn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.roles = rolesOf(turn)[:1]
}

func (r *replay) Generate(_ context.Context, request *model.Request, _ func(model.Delta)) (*transcript.Reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var roles []*role
	for _, each := range r.roles {
		for len(each.steps) > 0 && each.steps[0].Note != "" {
			each.steps = each.steps[1:]
		}
		if each.agent == r.run.member(request.Agent).owner.path && len(each.steps) > 0 {
			roles = append(roles, each)
		}
	}
	if r.wantsSummary(request, roles) {
		return r.summary(request, roles)
	}
	if told, since := r.run.told(request.Agent); told != nil && !r.compared[told] {
		r.compared[told] = true
		r.run.compareAgent(told, request, since)
	}
	if playing := choose(roles, request.Messages); playing != nil {
		// A summary that a provider's limit forced is not asked for again.
		if i := slices.IndexFunc(playing.steps, func(s *recordedStep) bool { return s.Summary == "" }); i >= 0 {
			step := playing.steps[i]
			playing.steps = playing.steps[i+1:]
			if by := cmp.Or(step.By, playing.agent); by != request.Agent && step.Error == "" {
				r.run.stale("%s now replies where %s did in the recording", r.run.nameOf(request.Agent), r.run.nameOf(by))
			}
			return r.play(playing, step, request.Tools)
		}
	}
	message := fmt.Sprintf("the recording has no further reply of %s", r.run.nameOf(request.Agent))
	if last := request.Messages[len(request.Messages)-1].Result; last != nil && cmp.Or(r.calls[last.CallID], &recordedCall{}).Relayed {
		message = fmt.Sprintf("%s relayed the answer of %s in the recording, and now does not; was BRIDLE_RELAY set?", r.run.nameOf(request.Agent), last.Name)
	}
	r.run.abort(message, recordAgain)
	return nil, errors.New(message)
}

// wantsSummary tells the summariser's request, which has one message and nothing else, from that of a bare agent.
func (r *replay) wantsSummary(request *model.Request, roles []*role) bool {
	if request.System != "" || request.Tools != nil || request.Output != nil || len(request.Messages) != 1 {
		return false
	}
	a := r.run.member(request.Agent)
	return a.config.Instruction != "" || len(r.run.specs(a)) > 0 || len(roles) > 0 && roles[0].steps[0].Summary != ""
}

func (r *replay) summary(request *model.Request, roles []*role) (*transcript.Reply, error) {
	roles = slices.DeleteFunc(roles, func(each *role) bool { return each.steps[0].Summary == "" })
	if len(roles) == 0 {
		r.run.stale("%s now summarises its history where the recorded one did not", r.run.nameOf(request.Agent))
		return nil, errors.New("no summary was recorded")
	}
	history := transcript.Join(request.Messages[0].User)
	playing := roles[max(0, slices.IndexFunc(roles, func(each *role) bool { return strings.Contains(history, "user: "+each.request+"\n") }))]
	step := playing.steps[0]
	playing.steps = playing.steps[1:]
	return &transcript.Reply{Text: string(step.Summary), Usage: step.usage()}, nil
}

// choose tells apart the conversations of one subagent: by the result that ends the history, else by the request.
func choose(roles []*role, messages []*model.Message) *role {
	if len(roles) == 0 {
		return nil
	}
	last := messages[len(messages)-1]
	if last.Result != nil {
		if i := slices.IndexFunc(roles, func(each *role) bool { return slices.Contains(each.awaits, last.Result.CallID) }); i >= 0 {
			return roles[i]
		}
		return nil
	}
	// After a summary of all else, the request ends the history of a role that is under way too.
	for _, fresh := range []bool{true, false} {
		for _, each := range roles {
			if len(last.User) > 0 && last.User[0].Text == each.request && (each.awaits == nil) == fresh {
				return each
			}
		}
	}
	return roles[0]
}

func (r *replay) play(playing *role, step *recordedStep, tools *model.Tools) (*transcript.Reply, error) {
	if step.Error != "" {
		return nil, errors.New(string(step.Error))
	}
	reply := &transcript.Reply{Text: string(step.Text), Finish: step.Finish, Usage: step.usage()}
	playing.awaits = nil
	for _, c := range step.Calls {
		id := string(c.ID)
		if id == "" {
			id = fmt.Sprint("call_", len(r.calls))
		}
		r.calls[id], playing.awaits = c, append(playing.awaits, id)
		call := transcript.Call{ID: id, Name: string(c.Name), Arguments: string(c.Args)}
		if c.Via == toolbridge.CallTool && tools != nil && specNamed(tools.Specs, c.Via) != nil {
			name, _ := json.Marshal(c.Name) // a string cannot fail
			call.Name, call.Arguments = c.Via, fmt.Sprintf(`{"name":%s,"arguments":%s}`, name, c.Args)
		}
		reply.Calls = append(reply.Calls, call)
		if c.Steps != nil {
			r.roles = append(r.roles, c.role(cmp.Or(step.By, playing.agent)))
		}
	}
	return reply, nil
}

func (r *replay) played(id string) *recordedCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[id]
}

// resultOf returns the very call that was played, if a tool answered it or the recorded turn was stopped there.
func (r *replay) resultOf(id string) *recordedCall {
	if c := r.played(id); c != nil && (c.fromTool() || c.stopped()) {
		return c
	}
	return nil
}

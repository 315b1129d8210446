package prompttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// An execution is one run of a test, in a runtime and a store of its own.
type execution struct {
	*plan
	opts   *Options
	grader judge
	replay *replay // nil unless the model is frozen
	cancel context.CancelCauseFunc

	// These change only between turns.
	number   int // of the turn, from 0
	played   []*transcript.Turn
	verdicts map[int][]verdict
	// complete means that every turn came to its own end, so that the run is worth recording.
	complete bool

	mu       sync.Mutex
	attempt  *Attempt
	aborted  bool
	uses     map[*rule]int
	stored   []*stored
	real     map[string]bool // the calls that got a real tool's result
	prepared map[string]bool // those that got one of the test file's
}

func newExecution(p *plan, opts *Options, grader judge) *execution {
	x := &execution{
		plan: p, opts: opts, grader: grader, verdicts: map[int][]verdict{}, complete: true,
		attempt: &Attempt{}, uses: map[*rule]int{}, real: map[string]bool{}, prepared: map[string]bool{},
	}
	if opts.Mode != Record {
		x.stored = storedResults(p.recorded())
	}
	if opts.Mode == Replay {
		x.replay = &replay{run: x, calls: map[string]*recordedCall{}, compared: map[*recordedAgent]bool{}}
	}
	return x
}

func (x *execution) turn() *turn { return x.turns[x.number] }

func (s *swarm) member(path string) *member { return memberAt(s.members, path) }

func (s *swarm) nameOf(path string) string { return cmp.Or(path, s.rev.Name) }

func (x *execution) run(ctx context.Context) *Attempt {
	ctx, stop := context.WithTimeoutCause(ctx, x.opts.Timeout, fmt.Errorf("the test took longer than its --timeout of %v", x.opts.Timeout))
	defer stop()
	ctx, x.cancel = context.WithCancelCause(ctx)
	defer x.cancel(nil)
	options := &runtime.Options{Env: x.opts.Env, Models: x.opts.Models, Tools: x.toolbox, Limits: x.opts.Limits, Subagents: x.opts.Subagents, Relay: x.opts.Relay, Exclusive: true}
	if x.replay != nil {
		options.Env = x.opts.Env.Or(blankEnv)
		options.Models = func(*revision.Model) (model.Model, error) { return x.replay, nil }
	}
	rt := runtime.New(snapshot.Memory(), options)
	defer rt.Close()
	session := rt.Session(runtime.Ref{Agent: x.rev.ID()})
	for x.number = range x.turns {
		x.playTurn(ctx, session)
		// A recording needs the later turns too.
		if !x.complete || len(x.attempt.Failures) > 0 && !x.opts.Mode.records() {
			break
		}
	}
	slices.Sort(x.attempt.Stale)
	slices.Sort(x.attempt.Notes)
	slices.Sort(x.attempt.Untested)
	x.attempt.Passed = len(x.attempt.Failures) == 0 && (len(x.attempt.Stale) == 0 || x.opts.AllowStale)
	return x.attempt
}

func (x *execution) playTurn(ctx context.Context, session *runtime.Session) {
	t := x.turn()
	if x.replay != nil && !x.beginReplay() {
		x.complete = false
		return
	}
	began := time.Now()
	played, asked, err := x.converse(ctx, session)
	x.attempt.Seconds += time.Since(began).Seconds()
	err = cmp.Or(context.Cause(ctx), err)
	if err != nil {
		x.abort(err.Error())
	}
	x.complete = !x.aborted
	if len(played.Entries) == 0 {
		return
	}
	x.played = append(x.played, played)
	o := &outcome{Turn: played, judge: func(rubric string) string { return x.judge(ctx, x.played, rubric) }}
	o.root, o.calls = callsOf(played)
	x.attempt.add(o)
	if x.aborted {
		return
	}
	if x.replay != nil {
		x.compareResults(o.calls)
	}
	if want := cmp.Or(t.state, transcript.Completed); played.State() != want {
		ended := cmp.Or(played.Ended(), &transcript.Ended{})
		x.complete = ended.Reason != transcript.ReasonModel
		x.fail(t.Position, fmt.Sprintf("the turn is %s and not %s%s", played.State(), want, unless(ended.Message == "", ": %s", ended.Message)), nil)
		return
	}
	if ended := played.Ended(); ended != nil && ended.Reason == transcript.ReasonModel && x.replay == nil {
		// A wrong key would pass for the failure that the test expects.
		x.note("turn %d failed as expected, and because of the model: %s", x.number+1, ended.Message)
	}
	x.checkSubagents(o.calls)
	x.checkApprovals(o.calls, asked)
	for _, c := range t.checks {
		if miss := c.miss(o); miss != "" {
			x.fail(c.Position, miss, c.expected)
		}
	}
	if played.State() == transcript.Waiting {
		if _, err := session.Cancel(ctx, played.Started().TaskID); err != nil {
			x.abort(err.Error())
		}
	}
}

func (x *execution) beginReplay() bool {
	switch recorded := x.recorded(); {
	case recorded == nil:
		x.abort(fmt.Sprintf("%s has no recording of this test", RecordingPath(x.file.path)), "record it with --record, or with --record-model if its tools are prepared")
	case x.number >= len(recorded.Turns):
		x.abort("the turn is newer than the recording", recordAgain)
	default:
		if !x.scrub.same(recorded.Turns[x.number].User, transcript.Join(x.turn().parts)) {
			x.stale("the input of turn %d has changed since the recording: it was %.200q", x.number+1, recorded.Turns[x.number].User)
		}
		x.replay.begin(recorded.Turns[x.number])
	}
	return !x.aborted
}

// converse sends the turn's message, and answers what the agent asks. It also returns the ids of the calls that asked.
func (x *execution) converse(ctx context.Context, session *runtime.Session) (played *transcript.Turn, asked map[string]bool, _ error) {
	played, asked = &transcript.Turn{}, map[string]bool{}
	input, answers := runtime.Input{Parts: x.turn().parts}, x.turn().answers
	for {
		more, err := runtime.Collect(session.Turn(ctx, x.rev, input))
		if err != nil {
			return played, asked, err
		}
		played.Entries = append(played.Entries, more.Entries...)
		if played.Asked() == nil {
			return played, asked, nil
		}
		input = runtime.Input{TaskID: played.Started().TaskID, Approver: "the test"}
		for _, request := range played.Asked().Requests {
			asked[request.Paused()] = true
			decision, missing := x.decide(request, &answers)
			if missing != "" && x.turn().state == transcript.Waiting {
				return played, asked, nil
			} else if missing != "" {
				return played, asked, errors.New(missing)
			}
			input.Decisions = append(input.Decisions, decision)
		}
	}
}

// decide answers a request as the test says, or else tells what the test lacks. Nothing is approved by default.
func (x *execution) decide(request transcript.Request, answers *[][]string) (_ transcript.Decision, missing string) {
	decision := transcript.Decision{ID: request.ID}
	if n := len(request.Questions); n > len(*answers) {
		return decision, fmt.Sprintf("the agent asks %q, and answers has none left for it", request.Questions[len(*answers)].Question)
	} else if n > 0 {
		decision.Answers, *answers = (*answers)[:n], (*answers)[n:]
		return decision, ""
	}
	c := &call{Call: request.Call, agent: request.Agent}
	if request.Remote != nil {
		c.Call = request.Remote.Call // a remote agent's own tools have no names here
	}
	c.arguments = argumentsOf(c.Call)
	applies := func(r *rule) bool { return x.use(r, c) }
	if i := slices.IndexFunc(x.turn().reject, applies); i >= 0 {
		decision.Reason = x.turn().reject[i].reason
		return decision, ""
	}
	decision.Approved = slices.ContainsFunc(x.turn().approve, applies)
	return decision, unless(decision.Approved, "the call %s %s needs approval; name it under approve or reject", c.label(), c.Arguments)
}

// checkSubagents fails a turn in which a subagent failed unexpectedly. One whose model is down calls nothing and
// says nothing, which meets many expectations.
func (x *execution) checkSubagents(calls []*call) {
	t := x.turn()
	for _, c := range calls {
		if !c.failedSubagent() {
			continue
		}
		expected := slices.ContainsFunc(t.patterns, func(p *pattern) bool { return p.status != "" && p.matches(c) })
		failed := c.label() + " failed: " + subagentFailure(c.Name, c.result)
		if expected || t.state == transcript.Failed || x.replay != nil { // a replay repeats what was accepted then
			x.note("%s", failed)
			continue
		}
		x.complete = false
		x.fail(t.Position, failed, nil)
		x.attempt.Failures[len(x.attempt.Failures)-1].Advice = []string{fmt.Sprintf("if that is meant, expect calls: {name: %s, status: error}", c.label())}
	}
}

// checkApprovals fails a turn in which a tool that the test approves or rejects by name ran without asking.
func (x *execution) checkApprovals(calls []*call, asked map[string]bool) {
	for _, r := range slices.Concat(x.turn().approve, x.turn().reject) {
		for _, c := range calls {
			if !r.wild() && r.matches(c) && !asked[c.ID] && c.result != nil && cameFromTool(c.result) && !x.member(c.agent).isRemote(c.Name) {
				x.fail(r.Position, c.label()+" ran without asking for approval", nil)
				break
			}
		}
	}
}

func (x *execution) fail(at yamlfile.Position, message string, expected []*pattern) {
	failure := Failure{Position: at, Turn: x.number + 1, Message: message}
	if expected != nil {
		failure.Expected = described(expected)
	}
	x.attempt.Failures = append(x.attempt.Failures, failure)
}

// abort fails the run and stops it. Only the first cause counts, since the rest follow from it.
func (x *execution) abort(message string, advice ...string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.aborted {
		return
	}
	var expected []*pattern
	for _, c := range x.turn().checks {
		if len(c.expected) > len(expected) {
			expected = c.expected
		}
	}
	x.fail(x.turn().Position, message, expected)
	x.attempt.Failures[len(x.attempt.Failures)-1].Advice, x.aborted = advice, true
	x.cancel(errors.New(message))
}

func (x *execution) stale(format string, args ...any) {
	x.addOnce(&x.attempt.Stale, fmt.Sprintf(format, args...))
}

func (x *execution) note(format string, args ...any) {
	x.addOnce(&x.attempt.Notes, fmt.Sprintf(format, args...))
}

func (x *execution) addOnce(list *[]string, line string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !slices.Contains(*list, line) {
		*list = append(*list, line)
	}
}

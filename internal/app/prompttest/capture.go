package prompttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A capture turns the entries of a session into a recorded test, for an export and for a recording run alike.
type capture struct {
	scrub scrubber
	// real reports whether a real tool gave a result.
	real func(*transcript.Result) bool

	byScope map[string][]*transcript.Entry
	results map[string]*transcript.Result
	calls   map[string]*recordedCall
	named   int
}

func (c *capture) test(turns []*transcript.Turn) *recordedTest {
	test := &recordedTest{}
	c.calls = map[string]*recordedCall{}
	for _, turn := range turns {
		c.byScope, c.results = map[string][]*transcript.Entry{}, map[string]*transcript.Result{}
		for _, entry := range turn.Entries {
			c.byScope[entry.Scope] = append(c.byScope[entry.Scope], entry)
			if entry.Result != nil {
				c.results[entry.Result.CallID] = entry.Result
			}
			if entry.AskedModel() && entry.Scope == "" {
				test.Model = text(entry.Reply.Model)
			}
		}
		ending := "the recorded turn had not finished"
		if ended := turn.Ended(); ended != nil {
			ending = cmp.Or(ended.Message, "the recorded turn was "+string(ended.State))
		}
		if leftWaiting(turn) {
			ending = ""
		}
		test.Turns = append(test.Turns, &recordedTurn{
			User:  c.scrub.text(transcript.Join(turn.Started().Parts)),
			Steps: c.steps("", ending),
		})
	}
	return test
}

// leftWaiting reports whether a turn asked something that nobody answered.
func leftWaiting(turn *transcript.Turn) bool {
	for _, entry := range slices.Backward(turn.Entries) {
		if entry.Asked != nil || entry.Decided != nil {
			return entry.Asked != nil
		}
	}
	return false
}

// steps ends with a failure of the model if the agent never answered and ending says why.
func (c *capture) steps(scope, ending string) (steps []*recordedStep) {
	answered := false
	var last *recordedCall
	for _, entry := range c.byScope[scope] {
		switch reply := entry.Reply; {
		case entry.Note != nil:
			steps = append(steps, &recordedStep{By: entry.Agent, Note: c.scrub.text(entry.Note.Text)})
		case entry.Summary != nil:
			steps = append(steps, &recordedStep{By: entry.Agent, Summary: c.scrub.text(entry.Summary.Text), Tokens: tokensOf(entry.Summary.Usage)})
		case reply != nil && reply.Relayed != "":
			last.Relayed, answered = true, true
		case reply != nil:
			step := &recordedStep{By: entry.Agent, Text: c.scrub.text(reply.Text), Finish: reply.Finish, Tokens: tokensOf(reply.Usage)}
			for _, call := range reply.Calls {
				last = c.call(call, ending)
				step.Calls = append(step.Calls, last)
			}
			steps, answered = append(steps, step), len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) != ""
		}
	}
	if !answered && ending != "" {
		steps = append(steps, &recordedStep{Error: c.scrub.text(ending)})
	}
	return steps
}

func tokensOf(usage transcript.Usage) []int {
	if usage.Total() == 0 {
		return nil
	}
	return []int{usage.Input, usage.Output}
}

func (c *capture) call(call transcript.Call, ending string) *recordedCall {
	if call.Name == toolbridge.ReadResultTool {
		id := stringArgument(call, "call_id")
		if read := c.calls[id]; read != nil {
			if read.ID == "" {
				c.named++
				read.ID = text(fmt.Sprint("long_", c.named))
			}
			call.Arguments = strings.Replace(call.Arguments, `"`+id+`"`, `"`+string(read.ID)+`"`, 1)
		}
	}
	recorded, result := &recordedCall{Name: c.scrub.text(call.Name), Args: c.scrub.text(call.Arguments)}, c.results[call.ID]
	c.calls[call.ID] = recorded
	if call.Searches {
		recorded.Via = toolbridge.SearchTool
	} else if call.Wrapped != "" {
		recorded.Via = toolbridge.CallTool
	}
	switch {
	case c.byScope[call.ID] != nil:
		if result != nil && result.Status == transcript.StatusError {
			ending = subagentFailure(call.Name, result)
		}
		recorded.Steps = c.steps(call.ID, ending)
	case call.Name == toolbridge.ReadResultTool, call.Searches, result != nil && result.Transfer != nil: // the runtime answers it again
	case result != nil:
		recorded.Status, recorded.Made = result.Status, !c.real(result)
		recorded.Result, recorded.Parts = c.scrub.parts(result.Parts)
	case ending != "":
		recorded.Status, recorded.Result = transcript.StatusInterrupted, "The call had no result yet when the session was exported."
	}
	return recorded
}

func subagentFailure(name string, result *transcript.Result) string {
	return strings.TrimPrefix(transcript.Join(result.Parts), "The agent "+name+" failed: ")
}

// agent records what an agent was offered. unasked reports whether a tool is known to have needed no approval.
func (c *capture) agent(a *member, specs []*transcript.ToolSpec, unasked func(name string) bool) *recordedAgent {
	recorded := &recordedAgent{Path: a.path, Prompt: c.scrub.text(a.config.Instruction), Output: c.scrub.text(outputSchema(a.owner.config))}
	recorded.recordedModel, recorded.Summarizer, recorded.Sources = c.scrub.model(a.config.Model), c.scrub.model(a.summarizer), a.sources()
	for _, spec := range specs {
		if spec.Name == toolbridge.ReadResultTool || spec.Name == askUser {
			continue
		}
		tool := recordedTool{Name: spec.Name, From: a.originOf(spec.Name), Description: c.scrub.text(spec.Description)}
		if tool.From != fromAgent {
			tool.Schema = c.scrub.text(indented(spec.Schema))
		}
		recorded.Tools = append(recorded.Tools, tool)
	}
	recorded.Missing = a.unlisted(recorded.Tools)
	for i, tool := range recorded.Tools {
		recorded.Tools[i].Unasked = tool.From != fromAgent && a.approval(tool.Name, tool.From, recorded) == unsettled && unasked(tool.Name)
	}
	return recorded
}

func outputSchema(config *revision.Agent) string {
	if config.Output == nil {
		return ""
	}
	return indented(config.Output.JSONSchema)
}

package runtime_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// followOrders makes the calls that a message spells out: "a {} && b {} ;; >c" is two replies, of which the second
// transfers to c. It then says who it is.
func followOrders(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
	done := 0
	for i := len(r.Messages) - 1; r.Messages[i].User == nil; i-- {
		if r.Messages[i].Reply != nil {
			done++
		}
	}
	steps := strings.Split(r.Prompt(), " ;; ")
	if done >= len(steps) || !strings.ContainsAny(r.Prompt(), ">{") || r.System == "" {
		return scripted.Say(fmt.Sprintf("I am %q.", r.Agent)), nil
	}
	reply := &transcript.Reply{Format: "signed", Opaque: transcript.JSON(`"by ` + r.Agent + `"`)}
	for order := range strings.SplitSeq(steps[done], " && ") {
		name, arguments, _ := strings.Cut(order, " ")
		if to, transfers := strings.CutPrefix(order, ">"); transfers {
			name, arguments = "transfer_to_agent", `{"agent_name":"`+to+`"}`
		}
		reply.Calls = append(reply.Calls, transcript.Call{Name: name, Arguments: arguments})
	}
	return reply, nil
}

// newDesk has the subagents billing and returns, whose bindings transfer. wipe needs approval.
func newDesk(t *testing.T) *world {
	w := newWorld(t, scripted.New(followOrders), testmcp.Echo("echo"), testmcp.Echo("wipe"))
	w.config.HTTPTools[0].Approval.Tools = []string{"wipe"}
	w.addChild("billing").Mode = revision.Transfer
	w.addChild("returns").Mode = revision.Transfer
	return w
}

func TestTransferredAgentStaysInCharge(t *testing.T) {
	w := newDesk(t)
	w.complete(w.session(), "my number is 7")
	equal(t, strings.Join(w.lastRequest().ToolNames(), " "), "echo wipe ask_user transfer_to_agent read_tool_result")

	var streamed string
	for event, err := range w.session().Turn(t.Context(), w.revision(), say(">billing ;; echo {}")) {
		isError(t, err, nil)
		if event.Delta != nil && event.Delta.Scope == "" {
			streamed += event.Delta.Text
		}
	}
	equal(t, streamed, `I am "billing".`)
	sent := w.lastRequest()
	equal(t, sent.System, "You are billing.")
	contains(t, sent.Text(), "my number is 7")
	checkPairs(t, sent)
	equal(t, string(sent.Messages[3].Reply.Opaque), "") // the parent's signature
	equal(t, string(sent.Messages[5].Reply.Opaque), `"by billing"`)

	entries := must(w.session().Entries(t.Context()))
	rebuilt, _, err := w.session().Request(t.Context(), len(entries)-2)
	isError(t, err, nil)
	equal(t, rebuilt.Agent+rebuilt.System, sent.Agent+sent.System)
	equal(t, string(rebuilt.Messages[3].Reply.Opaque), "")

	equal(t, w.complete(w.session(), "hello").Answer(), `I am "billing".`)
	equal(t, w.complete(w.session(), ">returns").Answer(), `I am "returns".`)
	equal(t, w.complete(w.session(), ">helper").Answer(), `I am "".`)
	equal(t, w.complete(must(w.session().Fork(t.Context(), 4, nil)), "hello").Answer(), `I am "returns".`)
	equal(t, w.complete(must(w.session().Fork(t.Context(), 1, nil)), "hello").Answer(), `I am "".`)
}

func TestModeOfABinding(t *testing.T) {
	w := newDesk(t)
	w.config.SubAgents[0].Mode, w.config.SubAgents[1].Mode = "", revision.AsTool
	w.complete(w.session(), "hello")
	equal(t, strings.Join(w.lastRequest().ToolNames(), " "), "echo wipe ask_user billing returns read_tool_result")
	w.opts.Subagents = revision.Transfer
	equal(t, w.complete(w.session(), ">returns ;; >billing").Answer(), `I am "billing".`)
	contains(t, w.lastRequest().Text(), `must be one of: billing.`)
}

func TestApprovalsAcrossATransfer(t *testing.T) {
	w := newDesk(t)
	asked := w.send(w.session(), say(`wipe {"n":1} && >billing && >returns ;; wipe {"n":2}`), transcript.Waiting)
	equal(t, asked.Asked().Requests[0].Agent, "")
	asked = w.send(w.session(), approveAll(asked), transcript.Waiting)
	equal(t, asked.Asked().Requests[0].Agent, "billing")
	equal(t, w.send(w.session(), approveAll(asked), transcript.Completed).Answer(), `I am "billing".`)
	equal(t, w.ran(), `wipe {"n":1}; wipe {"n":2}`)

	w.send(w.session(), say(`ask_user {"questions":[{"question":"Which?"}]}`), transcript.Waiting)
	equal(t, w.send(w.session(), say("that one"), transcript.Completed).Answer(), `I am "billing".`)
	checkPairs(t, w.lastRequest())
}

func TestRevisionThatLostTheAgentInCharge(t *testing.T) {
	w := newDesk(t)
	answer := approveAll(w.send(w.session(), say(">billing ;; wipe {}"), transcript.Waiting))
	w.config.SubAgents, answer.Repin = nil, true
	equal(t, w.send(w.session(), answer, transcript.Completed).Answer(), `I am "".`)
	equal(t, w.ran(), "") // the parent has a wipe too, which nobody approved
	contains(t, outcomes(w.lastRequest().Results()), "no longer available")
}

func TestTransferredAgentHasSubagentsOfItsOwn(t *testing.T) {
	w := newDesk(t)
	w.addChild("clerk")
	w.config.SubAgents[0].SubAgents = []*revision.Agent{agentConfig("clerk", "You are billing's.")}
	w.complete(w.session(), `clerk {"request":"for the root"} ;; >billing ;; clerk {"request":"for billing"}`)
	requests := w.model.Requests()
	clerk := requests[slices.IndexFunc(requests, func(r *scripted.Request) bool { return r.Agent == "billing/clerk" })]
	lacks(t, clerk.Text(), "for the root")
}

func TestTransferOutlivesCompaction(t *testing.T) {
	w := newDesk(t)
	w.config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{Interval: 1}}
	w.complete(w.session(), ">billing")
	w.complete(w.session(), "hello")
	equal(t, w.complete(w.session(), "hello").Answer(), `I am "billing".`)
	lacks(t, w.lastRequest().Text(), "transfer_to_agent")
}

func TestTransferredAgentAnswersInTheRootsSchema(t *testing.T) {
	w := newDesk(t)
	w.config.Output = &revision.Output{JSONSchema: transcript.JSON(`{"type":"object"}`)}
	w.fail(w.session(), ">billing", transcript.ReasonOutputInvalid)
	equal(t, w.lastRequest().Agent+string(w.lastRequest().Output), `billing{"type":"object"}`)
}

func TestTransfersAreBounded(t *testing.T) {
	w := newDesk(t)
	equal(t, w.complete(w.session(), strings.Repeat(">billing ;; >returns ;; ", 5)+">billing").Answer(), `I am "returns".`)
	contains(t, outcomes(w.lastRequest().Results()), "changed hands 10 times")
}

func TestTransferredAgentReadsItsNotes(t *testing.T) {
	w := newDesk(t)
	w.config.SubAgents[0].StdioTools = []revision.StdioServer{{Name: "ledger", Command: "/no/such/program"}}
	w.complete(w.session(), ">billing")
	equal(t, w.lastRequest().Prompt(), ">billing")
	contains(t, outcomes(w.lastRequest().Results()), "is unavailable")
}

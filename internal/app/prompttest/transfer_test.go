package prompttest

import (
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

const toHelper = `transfer_to_agent {"agent_name":"helper"}`

func TestTransferIsExpectedRecordedAndReplayed(t *testing.T) {
	r := newFixture(t)
	r.options.Subagents = revision.Transfer
	r.write(`turns:
  - user: '` + toHelper + ` ;; delete_pod {}'
    approve: helper/delete_pod
    expect: {path: [{name: transfer_to_agent, args: {agent_name: helper}}, helper/delete_pod]}
  - user: count {}
    expect: {path: [helper/count]}
`)
	r.want(Record, true)
	rig.Contains(t, r.recording(), "by: helper")
	r.want(Replay, true)
	r.want(Live, true)
	r.config.SubAgents[0].Instruction = "You hinder."
	r.want(Replay, false, "the prompt of helper has changed")
}

func TestExportAcrossATransfer(t *testing.T) {
	r := newFixture(t)
	r.config.SubAgents[0].Mode = revision.Transfer
	exported := r.export(toHelper+" ;; delete_pod {}", "yes", "break", `count {} ;; transfer_to_agent {"agent_name":"desk"} ;; echo {}`)
	rig.Contains(t, string(exported.Test), "helper/delete_pod", "helper/transfer_to_agent")
	if exported.Remarks != nil {
		t.Errorf("the export remarks %q", exported.Remarks)
	}
	r.want(Replay, true)
	r.want(Live, true)
}

package prompttest

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/toolbridge"
)

// A gate says whether a tool needs approval.
type gate int

const (
	open gate = iota
	gated
	// unsettled is for the shell, where the host decides, for a tool that servers with different settings might have,
	// and for one that stands in for a name which its server seems to lack.
	unsettled
)

// approval says whether a tool needs approval. known has the tools that the agent's servers are known to have.
func (a *member) approval(name string, from origin, known *recordedAgent) gate {
	if from == fromBuiltin {
		if name == "bash" {
			return unsettled
		}
		return open
	}
	servers, listed := a.serversOf(name)
	gatedBy, all := map[string]bool{}, map[string]bool{}
	for _, b := range servers {
		all[b.name] = true
		if b.among(b.approval.Tools, name) {
			return gated
		} else if b.approval.All {
			gatedBy[b.name] = true
		}
	}
	switch {
	case len(gatedBy) > 0 && (listed || len(gatedBy) == len(all)):
		return gated
	case len(gatedBy) > 0, slices.ContainsFunc(servers, func(b binding) bool { return b.gates(name, known) }):
		return unsettled
	}
	return open
}

// gates applies the runtime's rule for misspelled approvals, as far as the server's tools are known.
func (b binding) gates(name string, known *recordedAgent) bool {
	if len(b.approval.Tools) == 0 || !hasServerTools(known) {
		return false
	}
	// An allow-list may be newer than the recording.
	names := slices.DeleteFunc(slices.Clone(b.allowed), func(own string) bool { return slices.Contains(known.Missing, legalName(own)) })
	for _, tool := range known.Tools {
		switch i := slices.IndexFunc(b.approval.Tools, func(own string) bool { return b.is(own, tool.Name) }); {
		case i >= 0:
			names = append(names, b.approval.Tools[i])
		case tool.From == fromServer && len(b.allowed) == 0:
			names = append(names, strings.TrimPrefix(tool.Name, legalName(b.name+"_")))
		}
	}
	approval, _ := toolbridge.ApprovalAmong(b.approval, b.allowed, names)
	return approval.All || b.among(approval.Tools, name)
}

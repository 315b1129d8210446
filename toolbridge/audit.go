package toolbridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/revision"
)

// Audit returns what a turn of a resolved agent would warn of: the tools that it names and its MCP servers lack.
// It skips a server that is told who the caller is, since that may show each caller other tools.
func (b *Bridge) Audit(ctx context.Context, agent *revision.Agent) (warnings []string) {
	for _, s := range b.auditable(agent) {
		if len(s.allowed)+len(s.approval.Tools) == 0 {
			continue
		}
		catalogue, failure := s.link(Caller{}).Preview(ctx)
		if ctx.Err() != nil {
			return nil
		} else if catalogue == nil {
			warnings = append(warnings, fmt.Sprintf("the tools of %s could not be checked: %s", s.label, failure))
			continue
		}
		_, lacking := s.tools(catalogue)
		warnings = append(warnings, lacking...)
	}
	return warnings
}

// AuditEdit names each tool that an edit of a resolved agent, or of its subagents, adds to an allow-list although the
// server lacks it. It asks only servers that gain a name. One that does not answer is judged by its last answer, if any.
func (b *Bridge) AuditEdit(ctx context.Context, before, after *revision.Agent) (lacking []string) {
	type tool struct{ server, name string }
	seen := map[tool]bool{}
	// added returns the names in a server's allow-list that have not been seen.
	added := func(s *server) (names []string) {
		for _, name := range s.allowed {
			if !seen[tool{s.name, name}] {
				seen[tool{s.name, name}] = true
				names = append(names, name)
			}
		}
		return names
	}
	for agent := range before.All() {
		for _, s := range b.auditable(agent) {
			added(s)
		}
	}
	for agent := range after.All() {
		for _, s := range b.auditable(agent) {
			lacking = append(lacking, s.confirmLacks(ctx, added(s))...)
		}
	}
	return lacking
}

func (s *server) confirmLacks(ctx context.Context, wanted []string) []string {
	if len(wanted) == 0 {
		return nil
	}
	link := s.link(Caller{})
	catalogue, _ := link.Preview(ctx)
	if catalogue == nil || len(s.lacks(catalogue, wanted)) == 0 {
		return nil
	}
	fresh, _ := link.List(ctx) // the server may have gained the tool since
	return s.lacks(cmp.Or(fresh, catalogue), wanted)
}

func (b *Bridge) auditable(agent *revision.Agent) []*server {
	all := b.servers(&Servers{HTTP: agent.HTTPTools, SSE: agent.SSETools, Stdio: agent.StdioTools}, "mcp")
	return slices.DeleteFunc(all, func(s *server) bool { return s.policy.Propagate || len(s.policy.Allowed) > 0 || s.policy.STS != nil })
}

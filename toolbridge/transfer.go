package toolbridge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// TransferTool is the name of the runtime's own tool that transfers. It and its argument are spelled as in kagent.
const TransferTool = "transfer_to_agent"

// TransferArguments is what a call of TransferTool holds.
type TransferArguments struct {
	AgentName string `json:"agent_name"`
}

// Routes is where one agent can transfer to.
type Routes struct {
	// Paths maps each value of agent_name to that agent's path of binding names.
	Paths map[string]string
	Spec  *transcript.ToolSpec
}

// PlanTransfers returns the routes of each agent that has any, by its path. A subagent in transfer mode can be reached from its
// parent and from its siblings in that mode, and can go back. fallback is the mode of a binding that names none.
func PlanTransfers(root *revision.Agent, rootName string, fallback revision.Mode) map[string]*Routes {
	plan := map[string]*Routes{}
	var visit func(self transferee, others []transferee)
	visit = func(self transferee, others []transferee) {
		var children []transferee
		for _, config := range self.config.SubAgents {
			child := transferee{config.Name, path.Join(self.path, config.Name), config}
			if cmp.Or(config.Mode, fallback) == revision.Transfer {
				children = append(children, child)
			} else {
				visit(child, nil)
			}
		}
		for i, child := range children {
			visit(child, slices.Concat([]transferee{self}, children[:i], children[i+1:]))
		}
		if len(children)+len(others) > 0 {
			plan[self.path] = routes(self, children, others)
		}
	}
	visit(transferee{name: cmp.Or(root.Name, revision.AppName(rootName)), config: root}, nil)
	return plan
}

type transferee struct {
	name, path string
	config     *revision.Agent
}

// routes describes an agent's children, and then others: its parent, followed by its siblings.
func routes(self transferee, children, others []transferee) *Routes {
	r := &Routes{Paths: map[string]string{}}
	var names []any
	var text strings.Builder
	fmt.Fprintf(&text, "Hands the conversation to another agent, which sees all of it and answers the user from then on. You are %s. "+
		"If one of these agents fits the request better than you do, call this and write nothing else:", self.name)
	for i, to := range slices.Concat(children, others) {
		name := to.name
		for slices.Contains(names, any(name)) { // a name is unique only among siblings
			name += "_"
		}
		names, r.Paths[name] = append(names, name), to.path
		fmt.Fprintf(&text, "\n- %s: %s", name, to.config.Description)
		if i == len(children) {
			text.WriteString(" (Your parent: also for a request that fits neither you nor any other.)")
		}
	}
	r.Spec = &transcript.ToolSpec{
		Name: TransferTool, Description: text.String(),
		Schema: SchemaOf[TransferArguments](func(s *jsonschema.Schema) { s.Properties["agent_name"].Enum = names }),
	}
	return r
}

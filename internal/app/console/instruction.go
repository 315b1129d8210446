package console

import (
	"fmt"
	"strings"
)

// Prompt shows the instruction that the root agent, or a subagent, has in a revision.
func (t Tree) Prompt(revision, subagent, text string) {
	label := fmt.Sprintf("Prompt of revision %.12s", revision)
	if subagent != "" {
		label = "Prompt of its subagent " + subagent
	}
	fmt.Fprintf(t.Out, "%s: %s\n", Line(label), strings.ReplaceAll(t.text(strings.TrimSpace(text)), "\n", "\n│  "))
}

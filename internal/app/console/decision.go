package console

import (
	"fmt"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// Verdict is the word for a decision on a call.
func Verdict(decision transcript.Decision) string {
	if decision.Approved {
		return "approved"
	}
	return "rejected"
}

// decisions returns who decided what and when, by the id of the call that waited.
func decisions(turn *transcript.Turn) map[string][]node {
	nodes := map[string][]node{}
	for i, entry := range turn.Entries {
		if entry.Decided == nil {
			continue
		}
		for _, request := range turn.Entries[i-1].Asked.Requests {
			what := Verdict(entry.Decided.On(request))
			switch {
			case len(request.Questions) > 0:
				what = "answered"
			case request.Remote != nil:
				what = request.Tool() + " " + what
			}
			label := fmt.Sprintf("%s by %s, %s", what, entry.Decided.Who(), entry.Time.Local().Format(time.DateTime))
			nodes[request.Paused()] = append(nodes[request.Paused()], node{label: Line(label)})
		}
	}
	return nodes
}

package console

import (
	"fmt"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// Totals adds up entries, with those of subagents and summaries.
type Totals struct {
	Turns int `json:"turns"`
	// Elapsed is the time of the turns, without their waits for a person.
	Elapsed    time.Duration    `json:"elapsed_ns"`
	ModelCalls int              `json:"model_calls"`
	ToolCalls  int              `json:"tool_calls"`
	Usage      transcript.Usage `json:"usage"`

	latest time.Time // zero while no turn is working
}

// Add counts the next entry.
func (t *Totals) Add(entry *transcript.Entry) {
	switch {
	case entry.Started != nil:
		t.Turns++
		t.latest = entry.Time
	case entry.Decided != nil:
		t.latest = entry.Time
	case entry.Reply != nil:
		t.ModelCalls++
		t.ToolCalls += len(entry.Reply.Calls)
	case entry.Summary != nil:
		t.ModelCalls++
	}
	t.Usage = t.Usage.Plus(entry.Usage())
	if !t.latest.IsZero() && entry.Time.After(t.latest) {
		t.Elapsed += entry.Time.Sub(t.latest)
		t.latest = entry.Time
	}
	if entry.Asked != nil || entry.Ended != nil {
		t.latest = time.Time{}
	}
}

// Line returns the totals for a person.
func (t *Totals) Line() string {
	count := func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return fmt.Sprint(n, " ", noun)
	}
	return fmt.Sprintf("Total  %s  %s  %s, %s  %s", count(t.Turns, "turn"), Elapsed(t.Elapsed),
		count(t.ModelCalls, "model call"), count(t.ToolCalls, "tool call"), tokens(t.Usage))
}

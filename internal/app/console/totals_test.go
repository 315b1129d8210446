package console_test

import (
	"testing"
	"time"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestTotalsLeaveOutWaitsAndTheTimeBetweenTurns(t *testing.T) {
	usage := transcript.Usage{Input: 10, CachedInput: 4, Output: 1}
	var totals console.Totals
	for second, entry := range []*transcript.Entry{
		{Opened: &transcript.Opened{}},
		{Started: &transcript.Started{}},
		{Reply: &transcript.Reply{Calls: make([]transcript.Call, 2), Usage: usage}},
		{Asked: &transcript.Asked{}},
		{Decided: &transcript.Decided{}},
		{Ended: &transcript.Ended{}},
		{Revised: &transcript.Revised{}},
		{Started: &transcript.Started{}},
		{Summary: &transcript.Summary{Usage: usage}},
	} {
		entry.Time = time.Unix(int64(second), 0)
		totals.Add(entry)
	}
	rig.Equal(t, "totals", totals.Line(), "Total  2 turns  4s  2 model calls, 2 tool calls  20 in [cache: 8 read, 0 written], 2 out")
}

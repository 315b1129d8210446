package playground

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

func TestRowsLeaveOutTheWaitForAPerson(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	calling := func(id string, tokens int) *transcript.Reply {
		return &transcript.Reply{Calls: []transcript.Call{{ID: id, Name: id}}, Elapsed: time.Second, Usage: transcript.Usage{Input: tokens}}
	}
	turn := &transcript.Turn{Entries: []*transcript.Entry{
		{Time: at(0), Started: &transcript.Started{}},
		{Time: at(1), Reply: calling("tickets", 5)},
		{Time: at(1), Scope: "tickets", Delegated: &transcript.Delegated{Agent: "tickets"}},
		{Time: at(2), Scope: "tickets", Reply: calling("file", 7)},
		{Time: at(2), Asked: &transcript.Asked{}},
		{Time: at(3602), Decided: &transcript.Decided{}},
		{Time: at(3605), Scope: "tickets", Result: &transcript.Result{CallID: "file", Status: transcript.StatusOK, Elapsed: 2 * time.Second}},
		{Time: at(3609), Result: &transcript.Result{CallID: "tickets", Status: transcript.StatusCanceled}},
		{Time: at(3609), Ended: &transcript.Ended{State: transcript.Canceled}},
	}}
	laidOut := layOut(turn, turn.Tree(), sighting{unanswered: map[string]*sentRequest{"tickets": {}}})
	rows, elapsed := laidOut.rows, laidOut.now
	var got []string
	for _, r := range rows {
		got = append(got, fmt.Sprintf("%d %s %s %v+%v %d", r.Depth, r.Kind, r.State, r.Start, r.Elapsed, r.Usage.Input))
	}
	want := []string{"0 model ok 0s+1s 5", "0 agent canceled 1s+8s 7", "1 model ok 1s+1s 7", "1 tool ok 3s+2s 0", "1 model canceled 5s+4s 0"}
	if !slices.Equal(got, want) || elapsed != 9*time.Second {
		t.Errorf("got %q in %v, want %q in 9s", got, elapsed, want)
	}
}

func TestRowsSayWhoActed(t *testing.T) {
	wipe := transcript.Call{ID: "b", Name: "wipe", Wrapped: `{"name":"wipe"}`}
	turn := &transcript.Turn{Entries: []*transcript.Entry{
		{Started: &transcript.Started{}},
		{Reply: &transcript.Reply{Model: "m", Calls: []transcript.Call{{ID: "a", Name: "transfer_to_agent"}}}},
		{Result: &transcript.Result{CallID: "a", Transfer: &transcript.Transfer{To: "billing"}}},
		{Agent: "billing", Reply: &transcript.Reply{Model: "m", Calls: []transcript.Call{wipe}}},
		{Asked: &transcript.Asked{Requests: []transcript.Request{{ID: "ask", Call: wipe}}}},
		{Decided: &transcript.Decided{By: "operator-2", Decisions: []transcript.Decision{{ID: "ask", Approved: true}}}},
	}}
	var got []string
	for _, r := range view(turn, sighting{}).Rows {
		got = append(got, r.Name+"|"+r.Note)
	}
	want := []string{"m|", "transfer_to_agent|hands over to billing", "billing: m|", "wipe|through call_tool, approved by operator-2"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIndentChangesOnlyLayout(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for text, want := range map[string]string{
		`{"n":12345678901234567890,"n":"<b>"}`: "{\n  \"n\": 12345678901234567890,\n  \"n\": \"<b>\"\n}",
		`{"cut":`:                              `{"cut":`,
		deep:                                   deep,
	} {
		if got := indent(text); got != want {
			t.Errorf("indent(%.40q) = %.80q", text, got)
		}
	}
}

package console

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestARequesterIsNotToldToApproveWhatTheyCannot(t *testing.T) {
	for _, separate := range []bool{false, true} {
		var shown strings.Builder
		waiting := &conversation.Outcome{Requests: []transcript.Request{{ID: "a"}, {ID: "b", SeparateApprover: separate}}}
		(&Printer{Err: &shown}).HowToAnswer([]string{"bridle", "run"}, waiting)
		has := func(text string) bool { return strings.Contains(shown.String(), text) }
		if has("--approve=b") == separate || has("bridle approvals") != separate || !has("--reject=b") {
			t.Errorf("with a separate approver %t:\n%s", separate, &shown)
		}
	}
}

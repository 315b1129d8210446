package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestABatchPaysWithinItsTurn(t *testing.T) {
	for _, c := range []struct{ steps, size int }{{1, 30_000}, {3, 2000}, {3, 6000}, {20, 3000}} {
		s, batches := newSession(t), 0
		for turn := range 80 {
			s.add(user("go"))
			hide := s.WorthHiding(10)
			if hide > 0 {
				batches++
				after := rig.Value(s.With(&s.log, history.Change{HideBefore: hide})).SeenBy("")
				was, is, requests := float64(history.Size(s.SeenBy(""))), float64(history.Size(after)), float64(c.steps+1)
				if kept, hidden := 0.1*was*requests, 1.25*is+0.1*is*(requests-1); hidden > kept {
					t.Errorf("%+v: turn %d costs %.0f with the batch, and %.0f without", c, turn, hidden, kept)
				}
				rig.Equal(t, "results in view", strings.Count(history.Describe(after), strings.Repeat("x", c.size)), 10)
			}
			for step := range c.steps {
				id := fmt.Sprint(turn, "-", step)
				calls := reply("", id)
				calls.Reply.HiddenBefore, hide = hide, 0
				s.add(calls, result(id, strings.Repeat("x", c.size)))
			}
			s.add(reply("done"))
		}
		if c.size > 2000 && batches == 0 {
			t.Errorf("%+v: nothing was hidden", c)
		}
	}
}

func TestInstructionsShortResultsAndImagesStayInView(t *testing.T) {
	long := strings.Repeat("x", 2000)
	chart := result("chart", long)
	chart.Result.Parts = append(chart.Result.Parts, transcript.Part{Bytes: []byte("png"), MediaType: "image/png"})
	s := newSession(t, user("go"), reply("", "load_skill", "ask_user", "short", "chart"),
		result("load_skill", long), result("ask_user", long), result("short", "brief"), chart)
	last := reply("done")
	last.Reply.HiddenBefore = s.log.Len()
	s.add(last)
	rig.Contains(t, s.shown(), "load_skill (ok): "+long, "ask_user (ok): "+long, "brief", `call_id "chart".]`+"\n[file image/png")
}

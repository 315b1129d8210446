package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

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

func TestHidingIsFreeOnceTheCacheHasExpired(t *testing.T) {
	for _, c := range []struct {
		turns      int
		ttl, pause int // in minutes
		hides      bool
	}{{20, 5, 4, false}, {20, 5, 6, true}, {11, 5, 6, false}, {20, 0, 59, false}, {20, 0, 61, true}} {
		s, now := newSession(t), time.Now()
		for turn := range c.turns {
			id, answer := fmt.Sprint(turn), reply(strings.Repeat("a", 1000))
			answer.Time, answer.Reply.CacheTTL = now, time.Duration(c.ttl)*time.Minute
			s.add(user("go"), reply("", id), result(id, strings.Repeat("x", 5000)), answer)
		}
		next := user("go")
		next.Time = now.Add(time.Duration(c.pause) * time.Minute)
		s.add(next)
		rig.Equal(t, fmt.Sprint("hiding in ", c), s.WorthHiding(10) > 0, c.hides)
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

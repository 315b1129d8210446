package mcpclient

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressRestartsTheTimeoutUpToAMaximum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExchange(t.Context(), time.Minute, 0)
		for x.ctx.Err() == nil && time.Since(x.started) < 2*maxProgressTime {
			time.Sleep(time.Second)
			x.noteProgress()
		}
		if lasted := time.Since(x.started); lasted < maxProgressTime || lasted > maxProgressTime+time.Minute {
			t.Errorf("the call lasted %v", lasted)
		}
		_ = x.finish(errTimeout)
	})
}

func TestAnExchangeEndsWithItsStream(t *testing.T) {
	for name, steps := range map[string]func(*exchange){
		"the stream ends first": func(x *exchange) { x.noteDrained(); _ = x.finish(nil) },
		"the call ends first":   func(x *exchange) { _ = x.finish(nil); x.noteDrained() },
	} {
		synctest.Test(t, func(t *testing.T) {
			x := newExchange(t.Context(), time.Minute, 0)
			steps(x)
			if x.ctx.Err() == nil || x.timer.Stop() {
				t.Errorf("%s: its timer still holds the turn's context", name)
			}
		})
	}
}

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

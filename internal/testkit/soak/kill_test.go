//go:build linux

package soak

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

var killCount = flag.Int("kills", 1000, "how many kills the full run makes on each store")

// awaitMoment returns at a random moment, or false once done is closed. It counts changes of phase and not time,
// so that a slow machine does not put every kill at the start of a turn.
func (w *world) awaitMoment(moments *rand.Rand, meanChanges float64, done <-chan struct{}) bool {
	for len(w.progress) > 0 {
		<-w.progress
	}
	for range 1 + int(moments.ExpFloat64()*meanChanges) {
		select {
		case <-w.progress:
		case <-done:
			return false
		}
	}
	time.Sleep(time.Duration(moments.Int64N(int64(2 * time.Millisecond))))
	return true
}

// inBackground runs work until it returns or the test ends.
func inBackground(t *testing.T, work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	t.Cleanup(func() { <-done })
	return done
}

// TestKills shares its kills among lanes that run side by side, each with one process at a time and sessions of its own.
func TestKills(t *testing.T) {
	t.Parallel()
	t.Run("directory", func(t *testing.T) { killInLanes(t, directory) })
	t.Run("s3", func(t *testing.T) {
		s3 := rig.S3(t)
		killInLanes(t, func(t *testing.T) store { return store{s3.Location(path.Base(t.Name())), s3.Env()} })
	})
}

func killInLanes(t *testing.T, open func(*testing.T) store) {
	lanes, kills := size(1, 5), size(15, *killCount/5)
	var mu sync.Mutex
	var sum totals
	landed := map[phase]int{}
	// A lane often waits for a sync or a process, so all run at once, whatever -parallel says.
	var running sync.WaitGroup
	for lane := range lanes {
		running.Go(func() {
			t.Run(fmt.Sprint(lane), func(t *testing.T) {
				w := newWorld(t, open(t), swarm)
				met := w.killRepeatedly(t, kills, random(fmt.Sprint("kills", lane)))
				audited := w.verify(t)
				mu.Lock()
				defer mu.Unlock()
				sum.add(audited)
				for _, at := range met {
					landed[at]++
				}
			})
		})
	}
	running.Wait()
	t.Logf("%d kills, %+v. They met turns in these phases:", lanes*kills, sum)
	for _, at := range phases {
		t.Logf("%6d  %s", landed[at], at)
		if *full && landed[at] == 0 {
			t.Errorf("no kill landed in the phase %q", at)
		}
	}
	if min(sum.completed, sum.resumed, sum.toolRuns, sum.summaries) == 0 {
		t.Error("the run missed a part of the scenario")
	}
}

// killRepeatedly returns the phase of each turn that a kill met.
func (w *world) killRepeatedly(t *testing.T, kills int, moments *rand.Rand) (met []phase) {
	const users, turns, meanChanges = 4, 6, 40
	front := newBalancer(t)
	c := dial(t, front.url)
	var enough atomic.Bool
	done := inBackground(t, func() { w.converse(c, users, turns, func(int) bool { return !enough.Load() }) })
	for range kills {
		if moments.IntN(25) == 0 {
			p := w.spawn(t)
			time.Sleep(time.Duration(moments.Int64N(int64(10 * time.Millisecond))))
			p.kill()
			met = append(met, starting)
			continue
		}
		p := front.add(w.start(t))
		w.awaitMoment(moments, meanChanges, done)
		w.locked(func() { // no turn moves on between the count and the kill
			met = slices.AppendSeq(met, maps.Values(w.phases))
			clear(w.phases)
			front.kill(p)
		})
	}
	enough.Store(true)
	defer front.kill(front.add(w.start(t)))
	<-done
	return met
}

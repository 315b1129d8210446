package budget

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestIntakesAllFinishWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, answer = 100 * mib, 4 * mib
		b := New(func() int { return size })
		var mu sync.Mutex
		var read, peak int
		note := func(more int) {
			mu.Lock()
			defer mu.Unlock()
			read += more
			peak = max(peak, read)
		}
		var all sync.WaitGroup
		for i := range 40 {
			all.Go(func() {
				ctx, in := b.Intake(t.Context(), string(rune('a'+i%5)))
				defer in.Release()
				for have := mib; have <= answer; have += mib {
					if err := in.Grow(ctx, have); err != nil {
						t.Error(err)
					}
					note(mib)
					time.Sleep(time.Millisecond)
				}
				note(-answer)
			})
		}
		all.Wait()
		if peak > size/copiesToTakeIn+answer || b.used != 0 || b.ahead != nil {
			t.Errorf("%d MiB were read at once, and %d bytes are still held", peak/mib, b.used)
		}
	})
}

func TestOneUsersIntakesLeaveRoomForAnothers(t *testing.T) {
	b := New(func() int { return 100 * mib })
	for i, c := range []struct {
		user string
		size int
		fits bool
	}{{"ann", 16 * mib, true}, {"ann", 16 * mib, true}, {"ann", mib, false}, {"ann", Free - 1, true}, {"bob", 16 * mib, true}} {
		if _, in := b.Intake(t.Context(), c.user); in.TryGrow(c.size) != c.fits {
			t.Errorf("intake %d: want fits = %v", i, c.fits)
		}
	}
}

func TestLongLines(t *testing.T) {
	var lines LongLines
	lines.Add([]byte(strings.Repeat("data: {}\n\n", 1000) + strings.Repeat("x", 1000)))
	if got := lines.Add([]byte(strings.Repeat("x", 123) + "\nshort\n")); got != 100 {
		t.Errorf("counted %d bytes", got)
	}
}

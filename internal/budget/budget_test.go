package budget

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func TestSharesAndTheWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(func() int { return 80 * mib })
		var ends []func()
		for i, request := range []struct {
			user string
			cost int
			want error
		}{
			{"ann", 1000 * mib, nil}, // counts as 30
			{"ann", 11 * mib, ErrShare},
			{"ann", 10 * mib, nil},
			{"bob", 30 * mib, nil},
			{"eve", 11 * mib, ErrFull},
			{"eve", 10 * mib, nil},
			{"ann", Free - 1, nil},
		} {
			ctx, end := b.Attach(t.Context(), request.user)
			ends = append(ends, end)
			if err := Keep(ctx, request.cost); !errors.Is(err, request.want) {
				t.Errorf("request %d: %v, want %v", i, err, request.want)
			}
		}
		for _, end := range ends {
			end()
		}
		synctest.Wait()
		if b.used != 0 || len(b.byUser) != 0 {
			t.Errorf("%d bytes are still held, by %v", b.used, b.byUser)
		}
	})
}

func TestALeasePaysForItsLargestHoldUntilItsHandlerReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(func() int { return 80 * mib })
		connection, leave := context.WithCancel(t.Context())
		ctx, end := b.Attach(connection, "ann")
		defer end()
		var meter Meter
		if err := errors.Join(Keep(ctx, 5*mib), meter.GrowTo(ctx, 8*mib), meter.GrowTo(ctx, 20*mib)); err != nil || b.used != 25*mib {
			t.Errorf("%d bytes are held: %v", b.used, err)
		}
		meter.Release()
		leave()
		synctest.Wait()
		if b.used != 5*mib {
			t.Errorf("%d bytes are held once the client has left", b.used)
		}
	})
}

func TestAHoldWaitsBrieflyForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(func() int { return 80 * mib })
		first, endFirst := b.Attach(t.Context(), "ann")
		second, endSecond := b.Attach(t.Context(), "ann")
		defer endSecond()
		time.AfterFunc(patience/2, endFirst)
		if err := errors.Join(Keep(first, 30*mib), Keep(second, 30*mib)); err != nil {
			t.Error(err)
		}
	})
}

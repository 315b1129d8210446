package console

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadPiped(t *testing.T) {
	for name, c := range map[string]struct {
		pauses       []time.Duration // before each "x", and then before the end
		want         string
		gaveUp, late bool
	}{
		"a slow command":   {pauses: []time.Duration{2 * time.Second, 8 * time.Second, 0}, want: "xx"},
		"open and idle":    {pauses: []time.Duration{time.Hour}, gaveUp: true},
		"too slow":         {pauses: []time.Duration{4 * time.Second, 0}, gaveUp: true, late: true},
		"never at its end": {pauses: []time.Duration{0, time.Hour}, want: "x", gaveUp: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			reader, writer := io.Pipe()
			go func() {
				for i, pause := range c.pauses {
					time.Sleep(pause)
					if i < len(c.pauses)-1 {
						_, _ = writer.Write([]byte("x"))
					}
				}
				writer.Close()
			}()
			text, cameLate, err := ReadPiped(reader, Patience{First: 3 * time.Second, Next: 10 * time.Second})
			gaveUp := cameLate != nil
			if text != c.want || gaveUp != c.gaveUp || err != nil {
				t.Errorf("%s: got %q, %v, %v", name, text, gaveUp, err)
			}
			time.Sleep(time.Hour)
			if late := gaveUp && cameLate(); late != c.late {
				t.Errorf("%s: late = %v", name, late)
			}
		})
	}
}

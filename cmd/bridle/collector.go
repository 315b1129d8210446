package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory makes the garbage collector keep the process within its cgroup's limit. It reads the cgroup while the
// host starts, so that the first request neither waits for that nor comes before the limit.
func limitMemory() <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := memlimit.Set(memlimit.WithRatio(0.8))
		done <- err
	}()
	return done
}

// delayFirstCollection puts the first garbage collection off from 4 MB to 16 MB, and leaves the later ones alone.
// It would fall into every wake, when nearly all is live, and make that a tenth slower.
// A higher GOGC throughout would raise the peak of large requests.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(400)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

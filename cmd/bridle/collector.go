package main

import (
	"github.com/KimMachineGun/automemlimit/memlimit"

	_ "github.com/bridle/bridle/internal/app/firstgc" // for a quicker wake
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

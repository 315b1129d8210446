package main

import (
	"log/slog"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory makes the garbage collector keep the process within its cgroup's limit.
func limitMemory(logger *slog.Logger) {
	if _, err := memlimit.Set(memlimit.WithRatio(0.8)); err != nil {
		logger.Debug("no memory limit was read", "error", err)
	}
}

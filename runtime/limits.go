package runtime

import (
	"cmp"
	"time"
)

// Limits bounds turns. A turn shares its budgets with its subagents. A zero field means its default.
type Limits struct {
	// Steps is the number of model replies in a turn. The default is 200.
	Steps int
	// Tokens is the input and output tokens of a turn. The default is 5 million.
	Tokens int
	// Time is how long a turn may work before it ends or waits for a person. The default is one hour.
	Time time.Duration
	// Repeats is how often an agent may make the same calls and get the same results. The default is 8.
	Repeats int
	// ParallelCalls is how many calls of one reply run at once. The default is 8.
	ParallelCalls int
	// Depth is how many levels of subagents a revision may have. The default is 10.
	Depth int
	// ExcerptBytes is how much of a result's text the model sees unasked. The default is 32 KiB.
	ExcerptBytes int
	// ConcurrentTurns is how many turns may run or queue at once. The default is 512.
	// One user gets three quarters of them, and one session half, up to 32.
	ConcurrentTurns int
	// BusyWait is how long a message waits for the session's running turn. The default is 30 seconds.
	BusyWait time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Steps:           cmp.Or(l.Steps, 200),
		Tokens:          cmp.Or(l.Tokens, 5_000_000),
		Time:            cmp.Or(l.Time, time.Hour),
		Repeats:         cmp.Or(l.Repeats, 8),
		ParallelCalls:   cmp.Or(l.ParallelCalls, 8),
		Depth:           cmp.Or(l.Depth, 10),
		ExcerptBytes:    cmp.Or(l.ExcerptBytes, 32<<10),
		ConcurrentTurns: cmp.Or(l.ConcurrentTurns, 512),
		BusyWait:        cmp.Or(l.BusyWait, 30*time.Second),
	}
}

// maxIDBytes limits the ids that callers choose, which are kept in memory and written to logs.
const maxIDBytes = 1024

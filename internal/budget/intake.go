package budget

import (
	"bytes"
	"context"
	"math"
	"runtime/debug"
)

// copiesToTakeIn is how many copies of an answer are live while it is read, decoded, redacted and stored.
const copiesToTakeIn = 6

// Process returns the memory that the process may use, or 1 GiB if Go has no limit. It reads that each time,
// since a program may set it late.
func Process() int {
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		return int(min(limit, math.MaxInt))
	}
	return 1 << 30
}

// An Intake pays for one answer of a model or tool, from its first large read until it is stored.
//
// It waits for room and is never refused, since the work has been done. Intakes that grow could all wait for each
// other, so one at a time goes ahead uncounted. A nil Intake takes anything.
type Intake struct {
	budget *Budget
	user   string
	// The budget's mutex guards these.
	held     int
	released bool
}

type intakeKey struct{}

// Intake returns a context with a new intake, which holds nothing yet. The caller must Release it.
func (b *Budget) Intake(ctx context.Context, user string) (context.Context, *Intake) {
	in := &Intake{budget: b, user: user}
	return context.WithValue(ctx, intakeKey{}, in), in
}

// IntakeOf returns the context's intake, or nil.
func IntakeOf(ctx context.Context) *Intake {
	in, _ := ctx.Value(intakeKey{}).(*Intake)
	return in
}

// Grow returns once there is room for an answer of a size, or ctx has ended.
func (in *Intake) Grow(ctx context.Context, size int) error {
	for {
		freed := in.try(size)
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// TryGrow is Grow without the wait. It reports whether there was room.
func (in *Intake) TryGrow(size int) bool { return in.try(size) == nil }

// try returns nil if the size is paid for, and else when to try again.
func (in *Intake) try(size int) (freed <-chan struct{}) {
	if in == nil || size < Free {
		return nil
	}
	b := in.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if in.released || b.ahead == in || size*copiesToTakeIn <= in.held {
		return nil
	}
	all := b.size()
	// A quarter more spares most reads this work. Whatever comes alone fits a user's share.
	more := min((size+size/4)*copiesToTakeIn, all/2) - in.held
	switch {
	case b.take(in.user, more, all) == nil:
		in.held += max(more, 0)
	case b.ahead == nil:
		b.ahead = in
		b.giveBack(in.user, in.held)
		in.held = 0
	default:
		return b.freed
	}
	return nil
}

// Large reports whether the intake is paying for an answer.
func (in *Intake) Large() bool {
	in.budget.mu.Lock()
	defer in.budget.mu.Unlock()
	return in.held > 0 || in.budget.ahead == in
}

// Release ends the intake. What is still read with its context, such as the rest of a stream, is not counted.
func (in *Intake) Release() {
	b := in.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ahead == in {
		b.ahead = nil
		b.wake()
	}
	b.giveBack(in.user, in.held)
	in.held, in.released = 0, true
}

// LongLines counts what the lines of a body have past their first KiB. A stream's framing, which is not kept,
// counts for nothing then, and a large value counts whole.
type LongLines struct{ line, excess int }

// Add reads the next bytes, and returns the count so far.
func (l *LongLines) Add(data []byte) int {
	const framing = 1 << 10
	for piece := range bytes.Lines(data) {
		l.line += len(piece)
		l.excess += min(len(piece), max(l.line-framing, 0))
		if piece[len(piece)-1] == '\n' {
			l.line = 0
		}
	}
	return l.excess
}

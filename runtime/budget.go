package runtime

import (
	"cmp"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
)

// A budget is what a turn and its subagents have used, across waits.
type budget struct {
	limits        *Limits
	steps, tokens atomic.Int64
	// estimated stands for the tokens of calls for which the provider reported none. It is not stored.
	estimated atomic.Int64
}

func (b *budget) spend(request *model.Request, reply *transcript.Reply) {
	if tokens := reply.Usage.Total(); tokens > 0 {
		b.tokens.Add(int64(tokens))
	} else {
		b.estimated.Add(int64(history.EstimateTokens(request, reply)))
	}
}

// takeStep is called before each model call.
func (b *budget) takeStep() error {
	steps := b.steps.Add(1)
	if steps > int64(b.limits.Steps) {
		return failuref(transcript.ReasonStepBudget, "the turn used up its step budget of %d model calls", b.limits.Steps)
	}
	if b.tokens.Load()+b.estimated.Load() >= int64(b.limits.Tokens) {
		return failuref(transcript.ReasonTokenBudget, "the turn used up its token budget of %d", b.limits.Tokens)
	}
	return nil
}

// repeats counts an agent's steps by their calls and results. Polling something that changes is no repeat.
type repeats struct {
	hash   maphash.Hash
	counts map[uint64]int
}

var resultSeed = maphash.MakeSeed()

func sumOf(result *transcript.Result) uint64 {
	var hash maphash.Hash
	hash.SetSeed(resultSeed)
	for _, part := range result.Parts {
		hash.WriteString(part.String())
		hash.Write(part.Bytes)
	}
	return hash.Sum64()
}

func (r *repeats) check(calls []*pendingCall, limit int) error {
	if len(calls) == 0 {
		return nil
	}
	r.hash.Reset()
	for _, call := range calls {
		r.hash.WriteString(call.Name + "\x00" + call.Arguments)
		maphash.WriteComparable(&r.hash, call.sum)
	}
	if r.counts == nil {
		r.counts = map[uint64]int{}
	}
	step := r.hash.Sum64()
	r.counts[step]++
	if r.counts[step] >= limit {
		return failuref(transcript.ReasonRepeat, "the repeat detector stopped the turn: %.100s was called %d times with the same arguments and result",
			calls[0].Name, limit)
	}
	return nil
}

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
	// OfferedTools is how many tools a model is sent. Past it, it searches for those that no allow-list names. The default is 128.
	OfferedTools int
	// RecentSteps is how many replies with calls keep their results in view when older ones are hidden to save cost. The default is 10.
	RecentSteps int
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
		OfferedTools:    cmp.Or(l.OfferedTools, mostTools),
		RecentSteps:     cmp.Or(l.RecentSteps, 10),
		ConcurrentTurns: cmp.Or(l.ConcurrentTurns, 512),
		BusyWait:        cmp.Or(l.BusyWait, 30*time.Second),
	}
}

package runtime

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// A budget is what a turn and its subagents have used, across waits.
type budget struct {
	limits        *Limits
	steps, tokens atomic.Int64
	// estimated stands for the tokens of calls for which the provider reported none. It is not stored.
	estimated atomic.Int64
}

func (b *budget) resume(limits *Limits, earlier *transcript.Turn) {
	b.limits = limits
	b.tokens.Add(int64(earlier.Usage().Total()))
	for _, entry := range earlier.Entries {
		if entry.Reply != nil {
			b.steps.Add(1)
		}
	}
}

func (b *budget) spend(request *model.Request, reply *transcript.Reply) {
	if tokens := reply.Usage.Total(); tokens > 0 {
		b.tokens.Add(int64(tokens))
	} else {
		b.estimated.Add(int64(estimateTokens(request, reply)))
	}
}

func estimateTokens(request *model.Request, reply *transcript.Reply) int {
	// Files are left out: an image costs far fewer tokens than its bytes suggest.
	sent, _ := measure(request.Messages)
	size := len(request.System) + sent + sizeOf([]*model.Message{{Reply: reply}}) + len(reply.Reasoning)
	if request.Tools != nil {
		for _, spec := range request.Tools.Specs {
			size += len(spec.Name) + len(spec.Description) + len(spec.Schema)
		}
	}
	return size / bytesPerToken
}

// takeStep is called before each model call.
func (b *budget) takeStep() error {
	if b.steps.Add(1) > int64(b.limits.Steps) {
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
	if r.counts[step]++; r.counts[step] >= limit {
		return failuref(transcript.ReasonRepeat, "the repeat detector stopped the turn: %.100s was called %d times with the same arguments and result",
			calls[0].Name, limit)
	}
	return nil
}

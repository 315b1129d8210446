package a2atask

import (
	"slices"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

type modelUsage struct {
	model string
	transcript.Usage
}

// usageByModel is the tokens of a task, in the order in which its models were first used.
type usageByModel []modelUsage

func (u *usageByModel) add(model string, usage transcript.Usage) {
	if i := slices.IndexFunc(*u, func(m modelUsage) bool { return m.model == model }); i >= 0 {
		(*u)[i].Usage = (*u)[i].Plus(usage)
	} else if usage.Total() > 0 {
		*u = append(*u, modelUsage{model, usage})
	}
}

// metadata returns a task's totals as kagent's usage extension has them, or nil if no model reported any.
func (u usageByModel) metadata() map[string]any {
	if len(u) == 0 {
		return nil
	}
	var sum transcript.Usage
	models := make([]any, len(u))
	for i, m := range u {
		counts := tokenCounts(m.Usage)
		counts["model"] = m.model
		sum, models[i] = sum.Plus(m.Usage), counts
	}
	totals := tokenCounts(sum)
	totals["models"] = models
	return map[string]any{a2awire.KeyTaskUsage: totals}
}

func tokenCounts(u transcript.Usage) map[string]any {
	counts := map[string]any{
		"inputTokens": u.Input, "outputTokens": u.Output, "reasoningTokens": u.Reasoning,
		"cachedInputTokens": u.CachedInput, "totalTokens": u.Total(),
	}
	if u.CacheWrite > 0 { // kagent's extension has no name for it
		counts["cacheWriteInputTokens"] = u.CacheWrite
	}
	return counts
}

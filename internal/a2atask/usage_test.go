package a2atask

import (
	"fmt"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestUsageHasCacheReadsAndWrites(t *testing.T) {
	var usage usageByModel
	usage.add("a", transcript.Usage{Input: 100, CacheWrite: 90})
	usage.add("b", transcript.Usage{Input: 100, CachedInput: 80, CacheWrite: 5})
	rig.Contains(t, fmt.Sprint(usage.metadata()), "cacheWriteInputTokens:95 cachedInputTokens:80 inputTokens:200")
}

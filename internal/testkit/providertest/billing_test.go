package providertest_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestClaudeCacheFollowsThePublishedRules(t *testing.T) {
	// block has 100 tokens for each of size.
	block := func(size int, marked bool) string {
		const frame = `{"text":"","type":"text"}`
		text := `{"type":"text","text":"` + strings.Repeat("x", 400*size-len(frame)) + `"`
		if marked {
			text += `,"cache_control":{"type":"ephemeral"}`
		}
		return text + "},"
	}
	request := func(blocks string) []byte {
		return []byte(`{"messages":[{"role":"user","content":[` + strings.TrimSuffix(blocks, ",") + `]}]}`)
	}
	var cache providertest.ClaudeCache
	for _, step := range []struct {
		name, blocks        string
		input, read, writes int
	}{
		{"below the minimum", block(10, true), 1000, 0, 0},
		{"a first write", block(20, true) + block(1, false), 2100, 0, 2000},
		{"no breakpoint", block(20, false), 2000, 0, 0},
		{"within the look-back", block(20, false) + strings.Repeat(block(1, false), 18) + block(1, true), 3900, 2000, 1900},
		{"past the look-back", block(20, false) + strings.Repeat(block(2, false), 19) + block(2, true), 6000, 0, 6000},
		{"another start", block(21, true), 2100, 0, 2100},
	} {
		rig.Equal(t, step.name, rig.Value(cache.Count(request(step.blocks))), transcript.Usage{Input: step.input, CachedInput: step.read, CacheWrite: step.writes})
	}
	_, err := cache.Count(request(strings.Repeat(block(1, true), 5)))
	rig.ErrorContains(t, err, "maximum is 4")
	rig.Equal(t, "the bill", providertest.Billed(transcript.Usage{Input: 1500, CachedInput: 1000, CacheWrite: 400}), 700)
}

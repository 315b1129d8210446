package prompttest

import (
	"context"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestATestSeesTheToolBehindASearch(t *testing.T) {
	r := newFixture(t)
	r.options.Limits.OfferedTools = 2
	r.write(`user: 'search_tools {"query":"pod"} ;; call_tool {"name":"get_pod","arguments":{"uid":7}}'
expect: {path: get_pod, contains: '"uid":7'}`)
	r.want(Record, true)
	rig.Contains(t, r.recording(), "name: search_tools", "name: get_pod")
	rig.Equal(t, "call_tool is recorded", strings.Contains(r.recording(), "name: call_tool"), false)
	r.want(Replay, true)
}

func TestAReportShowsTheCache(t *testing.T) {
	r := newFixture(t)
	r.script = func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return &transcript.Reply{Text: "hi", Usage: transcript.Usage{Input: 100, CachedInput: 80, CacheWrite: 5}}, nil
	}
	r.write("{user: hi, expect: {contains: hi}}")
	r.want(Record, true, "100 tokens [cache: 80 read, 5 written]")
}

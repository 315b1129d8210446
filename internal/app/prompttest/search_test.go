package prompttest

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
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

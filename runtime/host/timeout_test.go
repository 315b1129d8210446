package host_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/snapshot"
)

func TestATimeoutThatComesBackEndsTheWaitsThatBeganWithoutIt(t *testing.T) {
	t.Parallel()
	opts, text := withTool(t, "wiped")
	text = strings.Replace(text, "kind: RemoteMCPServer}", "kind: RemoteMCPServer, requireApproval: [wipe]}", 1)
	opts.Store = snapshot.Dir(t.TempDir())
	h := serve(t, opts)
	for _, session := range []string{"first", "second"} {
		before := h.Agent(helper).Digest
		write(t, opts.Manifests[0], text)
		rig.Eventually(t, "there is no timeout", func() bool { return h.Agent(helper).Digest != before })
		task := ask(t, h, session).Started().TaskID
		write(t, opts.Manifests[0], strings.Replace(text, "{name: helper}", "{name: helper, annotations: {bridle/approval-timeout: 1ms}}", 1))
		rig.Eventually(t, "the "+session+" wait expires", func() bool {
			turn := rig.Value(h.Session(runtime.Ref{Agent: helper, ID: session}).Task(t.Context(), task))
			return strings.Contains(turn.Answer(), "nobody approved it in time")
		})
	}
}

package playground_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// A wordyServer stands for an MCP server whose instructions change.
type wordyServer struct{ version atomic.Int32 }

func (s *wordyServer) Warm(toolbridge.Caller) {}

func (s *wordyServer) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: []*toolbridge.Tool{{Spec: &transcript.ToolSpec{Name: "find"}}}, Instructions: fmt.Sprint("Use version ", s.version.Load())}
}

func TestAComparisonShowsWhatServersTellTheModel(t *testing.T) {
	_, rev := scriptedRuntime(t, t.TempDir(), repeat)
	server := &wordyServer{}
	rt := runtime.New(snapshot.Memory(), &runtime.Options{
		Models: func(*revision.Model) (model.Model, error) { return scripted.New(repeat), nil },
		Tools:  func(*revision.Agent) toolbridge.Toolbox { return server },
	})
	t.Cleanup(func() { rt.Close() })
	c, _ := serve(t, rt, rev, "")
	c.send("hi")
	server.version.Add(1)
	path := "comparison?agent=kagent/on-call&original=chat&turn=1&id=" + c.expect(http.StatusOK, "rerun?"+chat, `{"turn":1}`).Get("id").Str
	rig.Eventually(t, "the rerun ends", func() bool { return c.expect(http.StatusOK, path, "").Get("path").Str != "" })
	rig.Equal(t, "what differed", c.expect(http.StatusOK, path, "").Get("inputs.#.[title,lines.#.spans]").Raw,
		`[["Changed: what MCP servers tell the agent",[["Use version ","0"],["Use version ","1"]]]]`)
}

package toolbridge_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func TestClashingNames(t *testing.T) {
	a := testmcp.Serve(t, nil, testmcp.Fixed("search", "from a"), testmcp.Echo("helper"))
	b := testmcp.Serve(t, nil, testmcp.Fixed("search", "from b"), testmcp.Echo(toolbridge.ReadResultTool))
	first, second := entry(a.URL), entry(b.URL)
	first.Tools, second.Name, second.Approval.Tools = []string{"search", "helper"}, "", []string{"search"}
	agent := over(first, second)
	agent.SubAgents = []*revision.Agent{{Name: "helper"}}
	f := setUp(t, toolbridge.Options{}, agent)
	f.wantNames("ops_helper ops_search mcp2_read_tool_result mcp2_search")
	f.want("ops_search", "{}", ok, "from a")
	f.want("mcp2_search", "{}", ok, "from b")
	if f.tool("ops_search").NeedsApproval || !f.tool("mcp2_search").NeedsApproval {
		t.Error("the approval moved to another tool")
	}
	a.Close()
	setUp(t, toolbridge.Options{}, agent).wantNames("mcp2_read_tool_result mcp2_search")
}

func TestAnyNamesBecomeLegalDistinctAndStable(t *testing.T) {
	legal := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)
	pieces := []string{"a", "a", ".", "_", "/", "-", "1", "é", "ops_", strings.Repeat("x", 62)}
	random := rand.New(rand.NewPCG(1, 2))
	agent, total := over(), 0
	for _, mark := range []string{"1", "2", "3"} {
		tools := map[string]testmcp.Tool{}
		for range 60 {
			var name string
			for range 1 + random.IntN(3) {
				name += pieces[random.IntN(len(pieces))]
			}
			tools[name] = testmcp.Fixed(name, mark+name)
		}
		server := testmcp.Serve(t, nil)
		for _, tool := range tools {
			server.Add(tool)
		}
		agent.HTTPTools, total = append(agent.HTTPTools, entry(server.URL)), total+len(tools)
	}
	f := setUp(t, toolbridge.Options{}, agent)
	names, reached := map[string]bool{}, map[string]bool{}
	for _, tool := range f.offer().Tools {
		names[tool.Spec.Name] = true
		if !legal.MatchString(tool.Spec.Name) {
			t.Errorf("illegal name %q", tool.Spec.Name)
		}
		reached[transcript.Join(f.run(t.Context(), tool, "{}").Parts)] = true
	}
	if len(names) != total || len(reached) != total {
		t.Errorf("%d names reach %d of %d tools", len(names), len(reached), total)
	}
	setUp(t, toolbridge.Options{}, agent).wantNames(f.names())
}

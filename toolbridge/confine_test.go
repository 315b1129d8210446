package toolbridge_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

func TestAConfinedServerInAProject(t *testing.T) {
	rig.Need(t, sandbox.Available())
	node, script := rig.EverythingCommand(t)
	project := tt.Write(t, t.TempDir(), map[string]string{
		".env": "secret", "agents/secret.yaml": "secret", "state/log": "secret", "agents/beside": "beside", "docs/old": "",
		"agents/server.sh": `echo new >"$1/new"; export SEEN="$(cat agents/beside .env agents/secret.yaml state/log docs/new 2>/dev/null)."; exec "$2" "$3" stdio`,
	})
	box := &sandbox.Sandbox{
		Read:   []string{rig.NodeModules(t), filepath.Dir(filepath.Dir(node))},
		Hidden: func() []string { return []string{project + "/agents/secret.yaml", project + "/state"} },
	}
	server := revision.StdioServer{Command: "sh", Args: []string{"agents/server.sh", "docs", node, script, "state"}, Dir: project}
	f := setUp(t, toolbridge.Options{Sandbox: box, ServersDir: t.TempDir(), Env: os.LookupEnv}, &revision.Agent{StdioTools: []revision.StdioServer{server}})
	f.want("get-env", `{}`, ok, `"besidenew."`)
}

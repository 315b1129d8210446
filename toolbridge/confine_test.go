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
		".env": "secret", "prod.env": "secret", "log": "secret", "agents/secret.yaml": "secret", "state/log": "secret", "agents/deep/.npmrc": "secret",
		"docs/deep/a.env": "secret", "agents/kubeconfig": "secret", "agents/own": "own", "agents/beside": "beside", "docs/out/old": "", "agents/prompts/old": "",
		"module.py": "print(end='module')",
		"agents/server.sh": `echo new >docs/out/new; echo secret >agents/prompts/new; export SEEN="$(cat agents/beside $OWN docs/out/new .env prod.env log \
			agents/secret.yaml state/log agents/deep/.npmrc docs/deep/a.env agents/kubeconfig agents/prompts/new 2>/dev/null)$(python3 -m module)."; exec "$1" "$2" stdio`,
	})
	box := &sandbox.Sandbox{
		Read:     []string{filepath.Dir(filepath.Dir(node))},
		ReadOnly: []string{project + "/agents"},
		Hidden:   func() []string { return []string{project + "/agents/secret.yaml", project + "/state"} },
		Owned:    func() []string { return []string{project + "/agents/own", project + "/agents/kubeconfig"} },
	}
	server := revision.StdioServer{
		Command: "sh", Args: []string{"agents/server.sh", node, script, "docs", "state", "agents/prompts", "-m"}, Dir: project,
		Env: map[string]string{"OWN": project + "/agents/own", "PATH": "/usr/bin:/bin"},
	}
	f := setUp(t, toolbridge.Options{Sandbox: box, ServersDir: t.TempDir(), Env: os.LookupEnv}, &revision.Agent{StdioTools: []revision.StdioServer{server}})
	f.want("get-env", `{}`, ok, `"besideownnewmodule."`)
}

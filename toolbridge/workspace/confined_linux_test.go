package workspace_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/sandbox"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func TestAConfinedShellHasOnlyItsOwnFiles(t *testing.T) {
	rig.Need(t, sandbox.Available())
	root := tt.Write(t, t.TempDir(), map[string]string{"cd/notes": "Alice's"})
	shared := tt.Write(t, t.TempDir(), map[string]string{"open": "open", "keys/key": "secret"})
	box := &sandbox.Sandbox{Read: []string{shared}, Hidden: func() []string { return []string{filepath.Join(shared, "keys")} }}
	s, _ := open(t, root, workspace.Options{Sandbox: box})
	bash := func(command string) tt.Args { return tt.Args{"command": command} }
	s.Gives("bash", bash(`echo a >$(mktemp) && mv $HOME/tmp.* outputs/a && cat outputs/a <(skills/pods/scripts/hello.sh) `+shared+`/open`), "a\nhello\nopen")
	for _, command := range []string{
		"cat ../cd/notes", ": >../cd/notes", "ls ..", "ln -s ../cd/notes link; cat link", "echo >skills/pods/SKILL.md",
		"cat " + shared + "/keys/key", "ls " + shared + "/keys", "cat /proc/$PPID/environ", "cat /proc/$PPID/cmdline",
	} {
		s.Fails("bash", bash(command), "Permission denied")
	}
	s.Fails("bash", bash("kill -0 $PPID"), "not permitted")
	// The next command's home is no way out.
	s.OK("bash", bash("rm -r .home && ln -s ../cd .home"))
	s.Fails("bash", bash("cat ~/notes"), "Permission denied")
	if notes, err := os.ReadFile(filepath.Join(root, "cd/notes")); string(notes) != "Alice's" {
		t.Errorf("her file holds %q, %v", notes, err)
	}
}

func TestAConfinedShellsNetwork(t *testing.T) {
	rig.Need(t, sandbox.Available())
	granted, other := rig.OpenPort(t), rig.OpenPort(t)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	send := func(protocol string, port uint16) tt.Args {
		return tt.Args{"command": fmt.Sprintf("echo >/dev/%s/127.0.0.1/%d", protocol, port)}
	}
	datagram := send("udp", uint16(udp.LocalAddr().(*net.UDPAddr).Port))
	all := workspace.New(t.TempDir(), &workspace.Options{Always: true, Sandbox: &sandbox.Sandbox{Ports: []uint16{granted}}})
	s := &tt.Session{T: t, Source: all.Source(&revision.Agent{}), Turn: toolbridge.Turn{SessionKey: "ab"}}
	s.OK("bash", send("tcp", granted))
	s.OK("bash", datagram)
	s.Fails("bash", send("tcp", other), "Permission denied")

	offline := &revision.Agent{BuiltinTools: revision.BuiltinTools{Offline: true}}
	s.Source = all.Source(offline)
	s.Fails("bash", send("tcp", granted), "Permission denied")
	s.Fails("bash", datagram, "Permission denied")

	offer := workspace.New(t.TempDir(), &workspace.Options{Always: true}).Source(offline).Offer(t.Context(), &s.Turn)
	if slices.ContainsFunc(offer.Tools, func(tool *toolbridge.Tool) bool { return tool.Spec.Name == "bash" }) || len(offer.Warnings) != 1 {
		t.Errorf("with no sandbox an offline agent gets %d tools, and the warnings %q", len(offer.Tools), offer.Warnings)
	}
}

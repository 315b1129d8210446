//go:build image && linux

package image

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// requirePrivateNetwork makes sure that nothing else can reach the image, which listens on all interfaces.
func requirePrivateNetwork(t *testing.T) {
	interfaces, err := net.Interfaces()
	rig.Must(t, err)
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		t.Fatal(`this test needs a new network namespace: run "make test-image" as root`)
	}
	rig.Output(t, exec.Command(rig.Program(t, "ip"), "link", "set", "lo", "up"))
}

// A container is how to run the image: in gVisor, with nothing writable but /data.
type container struct {
	t     *testing.T
	image *built
	uid   int
	env   []string
	// data is the host's folder for /data. readOnly has more of the host's folders, by their paths inside.
	data     string
	readOnly map[string]string
}

func newContainer(t *testing.T, image *built, uid int) *container {
	// Left alone, gVisor would put a writable folder at /tmp.
	c := &container{t: t, image: image, uid: uid, data: t.TempDir(), readOnly: map[string]string{"/tmp": t.TempDir()}}
	rig.Must(t, os.Chown(c.data, uid, uid))
	return c
}

// command returns what runs a new container in the foreground, and a function that sends SIGKILL to its process.
func (c *container) command(args ...string) (_ *exec.Cmd, kill func()) {
	type object = map[string]any
	mounts := []object{{"type": "bind", "source": c.data, "destination": "/data"}}
	for inside, outside := range c.readOnly {
		mounts = append(mounts, object{"type": "bind", "source": outside, "destination": inside, "options": []string{"ro"}})
	}
	granted := []string{"CAP_NET_BIND_SERVICE"}
	spec, err := json.Marshal(object{
		"ociVersion": "1.0.0", "root": object{"path": c.image.root, "readonly": true}, "mounts": mounts,
		"process": object{
			"args": slices.Concat(c.image.Config.Entrypoint, args), "env": slices.Concat(c.image.Config.Env, c.env),
			"cwd": "/", "user": object{"uid": c.uid, "gid": c.uid},
			"capabilities": object{"bounding": granted, "effective": granted, "permitted": granted},
		},
	})
	rig.Must(c.t, err)
	bundle, id := c.t.TempDir(), rand.Text()
	rig.Must(c.t, os.WriteFile(filepath.Join(bundle, "config.json"), spec, 0o600))
	runsc := func(args ...string) *exec.Cmd {
		return exec.Command(rig.Program(c.t, "runsc"), append([]string{"--root", bundle + "/state", "--ignore-cgroups", "--network=host"}, args...)...)
	}
	c.t.Cleanup(func() { rig.Output(c.t, runsc("delete", "--force", id)) })
	return runsc("run", "--bundle", bundle, id), func() { rig.Output(c.t, runsc("kill", id, "KILL")) }
}

func (c *container) output(args ...string) string {
	c.t.Helper()
	cmd, _ := c.command(args...)
	return rig.Output(c.t, cmd)
}

// boot starts the image with no arguments and waits for its probe, as Substrate does. kill returns when it has gone.
func (c *container) boot() (kill func()) {
	c.t.Helper()
	cmd, signal := c.command()
	process := rig.Start(c.t, cmd)
	for {
		if response, err := http.Get("http://127.0.0.1:8081/readyz"); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				kill = sync.OnceFunc(func() {
					signal()
					process.Wait()
				})
				c.t.Cleanup(kill)
				return kill
			}
		}
		select {
		case <-process.Exited:
			c.t.Fatalf("the container ended (%v):\n%s", process.Wait(), process.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// snapshot returns a copy of /data.
func (c *container) snapshot() string {
	dir := c.t.TempDir()
	rig.Output(c.t, exec.Command("cp", "-a", c.data+"/.", dir))
	return dir
}

// restore replaces every file in /data.
func (c *container) restore(snapshot string) {
	rig.Output(c.t, exec.Command("find", c.data, "-mindepth", "1", "-delete"))
	rig.Output(c.t, exec.Command("cp", "-a", snapshot+"/.", c.data))
}

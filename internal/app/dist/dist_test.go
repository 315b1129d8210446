//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

const checkout = "../../.."

func TestArchiveRunsAnExample(t *testing.T) {
	t.Parallel()
	dir, platform := t.TempDir(), runtime.GOOS+"/"+runtime.GOARCH
	rig.Must(t, release{checkout, "v1.2.3"}.write(dir, []string{platform}))
	folder := "bridle_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	packed, err := os.ReadFile(filepath.Join(dir, folder+".tar.gz"))
	rig.Must(t, err)
	sums, err := os.ReadFile(filepath.Join(dir, "SHA256SUMS"))
	if want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(packed), folder); string(sums) != want {
		t.Errorf("SHA256SUMS is %q (%v), want %q", sums, err, want)
	}

	rig.Output(t, exec.Command("tar", "-xzf", filepath.Join(dir, folder+".tar.gz"), "-C", dir))
	dir = filepath.Join(dir, folder)
	for _, name := range []string{"LICENSE", "docs/install.md", "licenses/github.com/spf13/cobra/LICENSE.txt", "licenses/playground/LICENSES.txt"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
	binary := filepath.Join(dir, "bridle")
	if got := rig.Output(t, exec.Command(binary, "version")); !strings.HasPrefix(got, "bridle v1.2.3 ") || !strings.Contains(got, platform) {
		t.Errorf("version: %s", got)
	}
	runSwarm(t, binary, dir)
}

// This installs the last commit, without the checkout's uncommitted changes.
func TestInstallFromACloneRunsAnExample(t *testing.T) {
	t.Parallel()
	clone, dir := release{checkout: t.TempDir()}, t.TempDir()
	rig.Output(t, exec.Command("git", "clone", "--quiet", checkout, clone.checkout))
	// -buildvcs=auto is Go's default, which the machine's own settings may have changed.
	_, err := clone.run([]string{"GOBIN=" + dir, "GOFLAGS=-buildvcs=auto"}, "go", "install", mainPackage)
	rig.Must(t, err)
	names, err := clone.run(nil, "git", "log", "-1", "--abbrev=12", "--format=%h %(describe:tags)")
	rig.Must(t, err)
	rig.Must(t, os.Rename(filepath.Join(clone.checkout, "examples"), filepath.Join(dir, "examples")))
	rig.Must(t, os.RemoveAll(clone.checkout))

	binary := filepath.Join(dir, "bridle")
	version := strings.Fields(rig.Output(t, exec.Command(binary, "version")))[1]
	if !slices.ContainsFunc(strings.Fields(names), func(name string) bool { return strings.HasSuffix(version, name) }) {
		t.Errorf("the version is %s, which names neither the commit nor its tag: %s", version, names)
	}
	runSwarm(t, binary, dir)
}

// runSwarm has the example's orchestrator ask a specialist, which calls a tool.
func runSwarm(t *testing.T, binary, dir string) {
	t.Helper()
	tools := testmcp.Serve(t, nil, testmcp.Fixed("list_pods", "checkout-1 is crashing"),
		testmcp.Echo("get_pod_logs"), testmcp.Echo("search_tickets"), testmcp.Echo("create_ticket"))
	model := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		switch {
		case len(request.Results()) > 0:
			return scripted.Say(request.Text()), nil
		case slices.Contains(request.ToolNames(), "cluster"):
			return scripted.Call("cluster", `{"request":"Which pods fail?"}`), nil
		}
		return scripted.Call("list_pods", "{}"), nil
	})
	cmd := exec.Command(binary, "run", "-f", "examples/swarm", "--model", "openai/scripted",
		"--url", "default-model-config="+model.Serve(t), "--url", "shop-tools="+tools.URL)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"HOME=" + t.TempDir()}, strings.NewReader("Why is checkout down?")
	if answer := rig.Output(t, cmd); !strings.Contains(answer, "checkout-1 is crashing") {
		t.Errorf("the answer lacks the tool's result: %s", answer)
	}
}

func TestZipHoldsTheFilesWithTheCommitsTime(t *testing.T) {
	a := archive{"top", []file{{"bridle.exe", true, []byte("MZ")}}, time.Date(2026, 1, 2, 3, 4, 6, 0, time.UTC)}
	var packed bytes.Buffer
	rig.Must(t, a.writeZip(&packed))
	files, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	rig.Must(t, err)
	data, err := fs.ReadFile(files, "top/bridle.exe")
	if header := files.File[0]; string(data) != "MZ" || header.Mode() != 0o755 || !header.Modified.Equal(a.modified) {
		t.Errorf("got %q (%v), with mode %v and time %v", data, err, header.Mode(), header.Modified)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for _, c := range []struct{ version, platform, want string }{
		{"", "linux/amd64", `the version is ""`},
		{"release/1.0", "linux/amd64", `the version is "release/1.0"`},
		{"v1", "linux", `a platform is "linux"`},
		{"v1", "linux/z80", "unsupported GOOS/GOARCH pair linux/z80"},
	} {
		if err := (release{checkout, c.version}).write(t.TempDir(), []string{c.platform}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

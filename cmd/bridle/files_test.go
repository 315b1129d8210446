//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestFilesFollowASessionAcrossReplicas(t *testing.T) {
	t.Parallel()
	p, s3 := newPeers(t), rig.S3(t)
	env := append(s3.Env(), "OPENAI_API_KEY=key", "BRIDLE_STORE="+s3.Location("agents"), "BRIDLE_WORKSPACE_TOOLS=true", "BRIDLE_UNATTENDED=true")
	replica := func() (string, *rig.Process) {
		url := p.serve(t, p.command(t, append(env, "BRIDLE_DATA_DIR="+t.TempDir()), "serve", "-f", "agents", "--port", "0"))
		return url, p.server
	}
	bridle := func(args ...string) string { return rig.Output(t, p.command(t, env, args...)) }
	say := func(url, session, text string) string {
		return bridle("invoke", url+"/agents/kagent/front-desk", "--session", session, "--task", text)
	}
	stored := func() (bytes int64) {
		for _, prefix := range []string{"agents/logs/files", "agents/logs/workspaces"} {
			for object := range s3.Client.ListObjects(t.Context(), s3.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
				rig.Must(t, object.Err)
				if object.Size > 64 { // not a tombstone
					bytes += object.Size
				}
			}
		}
		return bytes
	}
	a, first := replica()
	b, _ := replica()

	say(a, "s", "say no files")
	rig.Equal(t, "bytes stored without files", stored(), 0)
	say(a, "s", `call write_file {"file_path":"run.sh","content":"echo from-a"} && bash {"command":"touch old"}`)
	rig.Contains(t, say(b, "s", `call bash {"command":"rm old; chmod +x run.sh; ln -s run.sh go; ./go"}`), "from-a")
	rig.Contains(t, say(a, "s", `call bash {"command":"./go; ls old; echo last-words >last"}`), "from-a", "No such file")
	first.End(syscall.SIGKILL)
	rig.Contains(t, say(b, "s", `call read_file {"file_path":"last"}`), "last-words")

	bridle("session", "fork", "s", "--at", "2", "--as", "f")
	bridle("session", "delete", "s")
	rig.Contains(t, say(b, "f", `call bash {"command":"ls | xargs"}`), "old outputs run.sh uploads")
	rig.Contains(t, say(b, "s", `call bash {"command":"ls | xargs"}`), "got outputs uploads")
	bridle("session", "delete", "f")
	rig.Equal(t, "bytes stored after deletion", stored(), 0)
}

func TestAForkInADirectoryHasTheFilesOfItsTurn(t *testing.T) {
	t.Parallel()
	p, store := newPeers(t), t.TempDir()
	env := []string{"OPENAI_API_KEY=key", "BRIDLE_STORE=" + store, "BRIDLE_WORKSPACE_TOOLS=true"}
	bridle := func(args ...string) string { return rig.Output(t, p.command(t, env, args...)) }
	say := func(session, text string) string {
		return bridle("run", "-f", "agents", "--agent", "front-desk", "--session", session, "--task", text)
	}
	say("s", `call write_file {"file_path":"notes","content":"the first draft"}`)
	say("s", `call write_file {"file_path":"notes","content":"changed"}`)
	bridle("session", "fork", "s", "--at", "1", "--as", "f")
	bridle("session", "fork", "s", "--as", "unused")
	rig.Contains(t, say("f", `call read_file {"file_path":"notes"}`), "the first draft")
	bridle("session", "delete", "s", "f", "unused")
	rig.Equal(t, "a file is left", anyFileHolds(store, "the first draft"), false)
}

// anyFileHolds searches a folder, whose files may vanish meanwhile.
func anyFileHolds(dir, text string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		found = found || strings.Contains(string(data), text)
		return nil
	})
	return found
}

func TestTheTTLDeletesFiles(t *testing.T) {
	t.Parallel()
	p, store, data := newPeers(t), t.TempDir(), t.TempDir()
	env := []string{"OPENAI_API_KEY=key", "BRIDLE_STORE=" + store, "BRIDLE_DATA_DIR=" + data, "BRIDLE_WORKSPACE_TOOLS=true"}
	rig.Output(t, p.command(t, env, "run", "-f", "agents", "--task", `call write_file {"file_path":"notes","content":"short-lived"}`))
	bundles := func() []string { return rig.Value(filepath.Glob(filepath.Join(store, "files_*"))) }
	rig.Equal(t, "the file is on the disk and in the store", anyFileHolds(data, "short-lived") && len(bundles()) > 0, true)
	p.serve(t, p.command(t, env, "serve", "-f", "agents", "--port", "0", "--session-ttl", "1s"))
	rig.Eventually(t, "the file's deletion", func() bool { return !anyFileHolds(data, "short-lived") && !anyFileHolds(store, "short-lived") })
}

func TestAKillInMidCommandLeavesTheLastReportedFiles(t *testing.T) {
	t.Parallel()
	p, store, disk := newPeers(t), t.TempDir(), t.TempDir()
	env := []string{"OPENAI_API_KEY=key", "BRIDLE_STORE=" + store, "BRIDLE_WORKSPACE_TOOLS=true", "BRIDLE_UNATTENDED=true"}
	replica := func(disk string) string {
		return p.serve(t, p.command(t, append(env, "BRIDLE_DATA_DIR="+disk), "serve", "-f", "agents", "--port", "0"))
	}
	say := func(url, text string) *exec.Cmd {
		return p.command(t, env, "invoke", url, "--session", "s", "--task", text)
	}
	a := replica(disk)
	rig.Output(t, say(a, `call bash {"command":"echo whole >notes"}`))
	client := rig.Start(t, say(a, `call bash {"command":"echo $$ >pid; echo torn >notes; echo under-way >extra; sleep 600"}`))
	rig.Eventually(t, "the command's start", func() bool { return anyFileHolds(disk, "under-way") })
	pidFile := rig.Value(filepath.Glob(filepath.Join(disk, "workspaces", "*", "pid")))[0]
	pid := rig.Value(strconv.Atoi(strings.TrimSpace(string(rig.Value(os.ReadFile(pidFile))))))
	p.server.End(syscall.SIGKILL)
	client.Stop()
	rig.Eventually(t, "the command's end with its server", func() bool { return syscall.Kill(pid, 0) != nil })

	b := replica(t.TempDir())
	rig.Eventually(t, "the turn's end on another disk", func() bool { return strings.Contains(p.server.Log(), "state=completed") })
	rig.Contains(t, rig.Output(t, p.command(t, env, "session", "show", "s")), "tool bash (interrupted")
	rig.Contains(t, rig.Output(t, say(b, `call bash {"command":"echo $(cat notes; ls)"}`)), "got whole notes outputs uploads")
}

//go:build unix

package main

import (
	"io/fs"
	"path/filepath"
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

func TestADirectoryStoreHoldsFilesOnce(t *testing.T) {
	t.Parallel()
	p, store := newPeers(t), t.TempDir()
	env := []string{"OPENAI_API_KEY=key", "BRIDLE_STORE=" + store, "BRIDLE_WORKSPACE_TOOLS=true"}
	say := func(session, text string) string {
		return rig.Output(t, p.command(t, env, "run", "-f", "agents", "--agent", "front-desk", "--session", session, "--task", text))
	}
	say("s", `call write_file {"file_path":"notes","content":"the source's"}`)
	rig.Output(t, p.command(t, env, "session", "fork", "s", "--as", "f"))
	say("s", `call write_file {"file_path":"notes","content":"changed"}`)
	rig.Contains(t, say("f", `call read_file {"file_path":"notes"}`), "the source's")
	rig.Must(t, filepath.WalkDir(store, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "files_") {
			t.Errorf("%s is a second copy", path)
		}
		return err
	}))
}

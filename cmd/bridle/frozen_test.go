//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
)

// A frozen is a copy of a store that the first release wrote. testdata/frozen/README.md says what it holds.
type frozen struct {
	*peers
	t        *testing.T
	location string
	env      []string
}

func frozenFile(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", "frozen", name))
	rig.Must(t, err)
	return path
}

func frozenArchive(t *testing.T, name string) fs.FS {
	archive, err := zip.OpenReader(frozenFile(t, name))
	rig.Must(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

func thawDirectory(t *testing.T) *frozen {
	f := &frozen{peers: startPeers(t, t.TempDir()), t: t, location: t.TempDir()}
	rig.Must(t, os.CopyFS(f.location, frozenArchive(t, "directory.zip")))
	return f
}

func thawBucket(t *testing.T) *frozen {
	s3, archive := rig.S3(t), frozenArchive(t, "bucket.zip")
	rig.Must(t, fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(archive, name)
		rig.Must(t, err)
		_, err = s3.Client.PutObject(t.Context(), s3.Bucket, "agents/"+name, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
		return err
	}))
	return &frozen{peers: startPeers(t, t.TempDir()), t: t, location: s3.Location("agents"), env: s3.Env()}
}

// try runs bridle on the store, and returns all that it printed.
func (f *frozen) try(args ...string) (string, error) {
	env := append([]string{"MODEL=" + f.model, "MCP=" + f.mcp, "OPENAI_API_KEY=key", "BRIDLE_STORE=" + f.location}, f.env...)
	output, err := f.command(f.t, env, args...).CombinedOutput()
	return string(output), err
}

// expect runs bridle, which must succeed and print a match of the pattern.
func (f *frozen) expect(pattern string, args ...string) {
	f.t.Helper()
	output, err := f.try(args...)
	if err != nil || !regexp.MustCompile("(?s)"+pattern).MatchString(output) {
		f.t.Errorf("%q: %v, want %s in:\n%s", args, err, pattern, output)
	}
}

func (f *frozen) run(session string, args ...string) []string {
	return append([]string{"run", "--revision", frozenFile(f.t, "desk.json"), "--user", "ada", "--session", session}, args...)
}

// useMemory makes a call. The note on recalled memories, which follows the message, goes to a second one.
func (f *frozen) useMemory(call string) []string {
	return f.run("new", "--task", "call "+call+" && get_pods {}")
}

func TestStoresOfTheFirstReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	for name, thaw := range map[string]func(*testing.T) *frozen{"directory": thawDirectory, "bucket": thawBucket} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := thaw(t)
			for session, shown := range map[string]string{
				"subagent":      `agent helper \(ok.*tool get_pods \(ok.*3 pods.*Turn 2  completed.*the second turn`,
				"waiting":       `Turn 1  waiting.*delete_pod.*web-1`,
				"waiting-below": `Turn 1  waiting.*agent helper.*delete_pod.*web-2`,
				"summary":       `Turn 1 .*say one.*Turn 9  completed.*say nine`,
				"fork":          `forked from subagent.*3 pods`,
				"full":          `forked from subagent.*the second turn`,
				"deleted":       `Turn 1  completed[^\n]*\n[^\n]*say again`,
				"memory":        `save_memory \(ok.*4711`,
			} {
				f.expect(shown, "session", "show", session)
				f.expect("\n"+session+" +kagent/desk ", "session", "list")
			}

			f.expect(`3 pods.*the second turn`, f.run("subagent", "--task", "history")...)
			f.expect(`got .*get_pods.*3 pods`, f.run("fork", "--task", `call helper {"request":"history"}`)...)
			f.expect(`A summary of the earlier conversation.*say six.*say nine`, f.run("summary", "--task", "history")...)
			f.expect(`The frozen prompt`, f.run("deleted", "--task", "system")...)
			f.expect(`got \{"memories[^\n]*launch code is 4711`, f.useMemory(`load_memory {"query":"the launch code is"}`)...)

			for session, pod := range map[string]string{"waiting": "web-1", "waiting-below": "web-2"} {
				f.expect(`got deleted .*`+pod, f.run(session, "--approve")...)
				if output, err := f.try(f.run(session, "--approve")...); err == nil {
					t.Errorf("a second approval was taken: %s", output)
				}
				if calls := f.read("calls"); strings.Count(calls, pod) != 1 {
					t.Errorf("the calls were:\n%s", calls)
				}
			}
			f.checkFullRevision()
		})
	}
}

// checkFullRevision checks that a stored revision in which every key is set keeps its digest and all its values.
func (f *frozen) checkFullRevision() {
	t := f.t
	store, err := snapshot.Open(f.location, rig.LookupIn(f.env))
	rig.Must(t, err)
	rt := runtime.New(store, nil)
	defer rt.Close()
	info, err := rt.Session(runtime.Ref{Agent: "kagent/desk", ID: "full", User: "ada"}).Info(t.Context())
	rig.Must(t, err)
	stored, err := rt.Revision(t.Context(), info.Revision)
	rig.Must(t, err)

	type file struct {
		Digest string
		Config any
	}
	var want, got file
	data, err := os.ReadFile(frozenFile(t, "full.json"))
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(data, &want))
	// Encoding the parsed config anew shows whether a key has lost its field.
	again, err := revision.New("", "", stored.Config, stored.Card)
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(again.Encode(), &got))
	if stored.Digest != want.Digest || !reflect.DeepEqual(got.Config, want.Config) {
		t.Errorf("revision %s has the config\n%v\nwant %s with\n%v", stored.Digest, got.Config, want.Digest, want.Config)
	}
}

func TestACompiledFileOfTheFirstReleaseRuns(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(frozenFile(t, "compiled.json"))
	rig.Must(t, err)
	rev, err := revision.Decode(data)
	rig.Must(t, err)

	// With the peers' addresses it has another digest.
	f := &frozen{peers: startPeers(t, t.TempDir()), t: t, location: t.TempDir()}
	moved := strings.NewReplacer("http://model.invalid/v1", f.model, "http://mcp.invalid/mcp", f.mcp, rev.Digest, "").Replace(string(data))
	rig.Must(t, os.WriteFile(filepath.Join(f.dir, "moved.json"), []byte(moved), 0o600))
	f.expect("got got 3 pods", "run", "--revision", "moved.json", "--task", `call kagent__NS__helper {"request":"call get_pods {}"}`)
}

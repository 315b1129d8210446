package skills_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/skills"
)

// A host is one machine: its processes share a cache folder.
type host struct {
	t     *testing.T
	cache string
	env   revision.Env
}

func newHost(t *testing.T, env revision.Env) host { return host{t, t.TempDir(), env} }

func (h host) start() *skills.Library { return skills.New(h.cache, &skills.Options{Env: h.env}) }

// gets starts a process and checks what the skill holds beside its SKILL.md.
func (h host) gets(source revision.Source, want string) {
	h.t.Helper()
	library, agent := h.start(), withSkill(source)
	rig.Must(h.t, library.Prefetch(h.t.Context(), agent))
	if got := skills.Describe(h.t, library.Folders(h.t.Context(), agent)["pods"]); got != want {
		h.t.Errorf("the skill holds %q, want %q", got, want)
	}
}

func (h host) refuses(source revision.Source, want string) error {
	h.t.Helper()
	before, _ := os.ReadDir(h.cache)
	err := h.start().Prefetch(h.t.Context(), withSkill(source))
	rig.ErrorContains(h.t, err, want)
	if after, _ := os.ReadDir(h.cache); len(after) != len(before) {
		h.t.Errorf("a failed fetch left %v", after)
	}
	return err
}

// A gitServer is git's own HTTP backend on one repository.
type gitServer struct {
	*httptest.Server
	t        *testing.T
	url, dir string
	requests atomic.Int32
	hold     sync.RWMutex
}

func serveGit(t *testing.T, format string) *gitServer {
	root := t.TempDir()
	g := &gitServer{t: t, dir: tt.Write(t, filepath.Join(root, "repo"), map[string]string{"pods/SKILL.md": podsSkill})}
	backend := &cgi.Handler{
		Path: rig.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.hold.RLock()
		defer g.hold.RUnlock()
		g.requests.Add(1)
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(g.Close)
	g.url = g.URL + "/repo"
	g.git("init", "--initial-branch=main", "--object-format="+format)
	return g
}

func (g *gitServer) git(args ...string) string {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = g.dir, []string{"PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		g.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (g *gitServer) commit(files map[string]string) string {
	tt.Write(g.t, g.dir, files)
	g.git("add", ".")
	g.git("commit", "-m", "Change")
	return g.git("rev-parse", "HEAD")
}

func (g *gitServer) source(commit, ref string) revision.Source {
	return revision.Source{Git: &revision.GitSource{URL: g.url, Commit: commit, Ref: ref}, Path: "pods"}
}

func TestGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			g, h := serveGit(t, format), newHost(t, tt.Env(nil))
			first := g.commit(map[string]string{"pods/run": "1", ".gitattributes": "run export-ignore"})
			g.git("tag", "-a", "-m", "One", "v1")
			g.commit(map[string]string{"pods/run": "2"})
			h.gets(g.source(first, ""), "run*=1")
			h.gets(g.source("", "v1"), "run*=1")
			h.gets(g.source("", "main"), "run*=2")
			g.commit(map[string]string{"pods/run": "3"})
			h.gets(g.source("", "main"), "run*=3")

			_ = h.refuses(g.source(first[:8], ""), "in full")
			_ = h.refuses(g.source(strings.Repeat("1", len(first)), ""), "not our ref")
			_ = h.refuses(g.source("", "mian"), `no branch or tag "mian"`)
			withPassword := strings.Replace(g.URL, "//", "//me:hunter2@", 1) + "/missing"
			if err := h.refuses(revision.Source{Git: &revision.GitSource{URL: withPassword}}, "not found"); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
			g.Close()
			h.gets(g.source(first, ""), "run*=1")
		})
	}
}

func TestAPackageIsFetchedOnce(t *testing.T) {
	g := serveGit(t, "sha1")
	source := g.source(g.commit(nil), "")
	newHost(t, tt.Env(nil)).gets(source, "")
	once := g.requests.Swap(0)

	h := newHost(t, tt.Env(nil))
	library, agent := h.start(), withSkill(source)
	g.hold.Lock()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	rig.ErrorContains(t, library.Prefetch(gone, agent), "canceled")
	var turns sync.WaitGroup
	for range 4 {
		turns.Go(func() { (&tt.Session{T: t, Source: library.Source(agent)}).OK("list_skills", tt.Args{}) })
	}
	g.hold.Unlock()
	turns.Wait()
	if got := g.requests.Load(); got != once {
		t.Errorf("%d requests, but one fetch takes %d", got, once)
	}

	rig.Must(t, os.RemoveAll(h.cache)) // as when a restore brings another disk
	(&tt.Session{T: t, Source: library.Source(agent)}).Gives("load_skill", tt.Args{"name": "pods"}, "Run the script.")
}

func TestS3(t *testing.T) {
	t.Parallel()
	server := rig.S3(t)
	rig.Must(t, server.Client.EnableVersioning(t.Context(), server.Bucket))
	put := func(key string, data []byte) string {
		info, err := server.Client.PutObject(t.Context(), server.Bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
		rig.Must(t, err)
		return info.VersionID
	}
	source := func(key, version string) revision.Source {
		return revision.Source{S3: &revision.S3Source{Endpoint: server.URL, Bucket: server.Bucket, Key: cmp.Or(key, "pods.zip"), VersionID: version}}
	}
	h := newHost(t, server.LookupEnv)
	first := put("pods.zip", skills.Zip(t, "SKILL.md="+podsSkill, "v=1"))
	h.gets(source("", ""), "v=1")
	put("pods.zip", skills.Zip(t, "SKILL.md="+podsSkill, "v=2"))
	h.gets(source("", ""), "v=2")
	h.gets(source("", first), "v=1")
	h.gets(source("bundle", put("bundle", skills.Gzip(t, skills.Tar(t, "SKILL.md="+podsSkill, "run*=3")))), "run*=3")
	put("loose/SKILL.md", []byte(podsSkill))
	put("loose/scripts/run", []byte("4"))
	put("loosely", []byte("not below the prefix"))
	h.gets(source("loose", ""), "scripts/run*=4")

	_ = h.refuses(source("", "00000000-0000-4000-8000-000000000000"), "version does not exist")
	_ = h.refuses(source("nothing", ""), "no object lies below it")
	server.Stop()
	h.gets(source("", first), "v=1")
}

package kagent

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

func TestDigestAgreesWithKagent(t *testing.T) {
	bundle := &controllerpb.Bundle{
		FormatVersion: 1, Revision: strings.Repeat("a", 64), ConfigJson: []byte(`{"instruction":"hello 日"}`), AgentCardJson: []byte(`{"name":"agent"}`),
	}
	if got := digest(bundle); got != "d39f35c188017006ad4295ac1f271aee37f0ee64302247e8263dddcbf7737a08" {
		t.Errorf("got %s", got)
	}
}

// A boot is an actor's data and environment under a controller.
type boot struct {
	*kagenttest.Controller
	t                *testing.T
	data, descriptor string
}

func newBoot(t *testing.T, released bool) *boot {
	controller, err := kagenttest.Start(t.TempDir(), &kagenttest.Options{Released: released})
	rig.Must(t, err)
	t.Cleanup(controller.Close)
	return &boot{Controller: controller, t: t, data: t.TempDir()}
}

// publish makes a revision whose agent, and whose config beside it, have more members.
func (b *boot) publish(agent, config string) *controllerpb.Bundle {
	variable, bundle, err := b.Publish(`{"agent":{"name":"desk","model":{"model":"m","openai":{}}`+agent+`}`+config+`}`, `{"name":"desk"}`)
	rig.Must(b.t, err)
	_, b.descriptor, _ = strings.Cut(variable, "=")
	return bundle
}

func (b *boot) try(ctx context.Context) (*Process, error) {
	env := func(name string) (string, bool) {
		value, ok := map[string]string{bootstrapVariable: b.descriptor, "PATH": os.Getenv("PATH"), "GIT_SSL_CAINFO": os.Getenv("GIT_SSL_CAINFO")}[name]
		return value, ok
	}
	return Start(ctx, &Options{Env: env, DataDir: b.data, IdentityDir: b.IdentityDir})
}

func (b *boot) starts(instruction string, calls int) *Process {
	b.t.Helper()
	p, err := b.try(b.t.Context())
	rig.Must(b.t, err)
	if got := p.Revision.Config.Instruction; p.Mode != Actor || got != instruction || len(b.Calls()) != calls || len(p.Warnings()) > 0 {
		b.t.Fatalf("mode %d with the instruction %q and the warnings %q, after %v", p.Mode, got, p.Warnings(), b.Calls())
	}
	return p
}

func (b *boot) fails(want string) {
	b.t.Helper()
	if _, err := b.try(b.t.Context()); err == nil || !strings.Contains(err.Error(), want) {
		b.t.Errorf("got %v, want %q", err, want)
	}
}

func TestBundleIsFetchedOnlyWhenTheSavedOneWillNotDo(t *testing.T) {
	t.Parallel()
	b := newBoot(t, true)
	b.publish(`,"instruction":"one"`, "")
	early := make(chan codes.Code, 2)
	early <- codes.Unavailable
	early <- codes.DeadlineExceeded
	close(early)
	b.Intercept(func(_ string, apply func() error) error {
		if code, ok := <-early; ok {
			return status.Error(code, "not yet")
		}
		return apply()
	})
	b.starts("one", 3)
	b.starts("one", 3)

	file := filepath.Join(b.data, "kagent", "bootstrap", "bundle.pb")
	saved, err := os.ReadFile(file)
	rig.Must(t, err)
	for i, damaged := range []string{string(saved[:len(saved)/2]), strings.Replace(string(saved), `"one"`, `"two"`, 1)} {
		rig.Must(t, os.WriteFile(file, []byte(damaged), 0o600))
		b.starts("one", 4+i)
	}

	b.publish(`,"instruction":"two"`, "")
	session, err := b.NewSession()
	rig.Must(t, err)
	b.fails("PermissionDenied") // the old revision does not run in its place
	rig.Must(t, session.Upgrade())
	b.starts("two", 7)
	b.starts("two", 7)
}

func TestWhatStopsAStart(t *testing.T) {
	t.Parallel()
	respell := func(old, spelling string) func(*boot, *controllerpb.Bundle) {
		return func(b *boot, _ *controllerpb.Bundle) { b.descriptor = strings.Replace(b.descriptor, old, spelling, 1) }
	}
	for want, damage := range map[string]func(*boot, *controllerpb.Bundle){
		"digest is not":    func(_ *boot, bundle *controllerpb.Bundle) { bundle.ConfigJson = append(bundle.ConfigJson, ' ') },
		"that of revision": func(_ *boot, bundle *controllerpb.Bundle) { bundle.Revision = strings.Repeat("b", 64) },
		"larger than 256 KiB": func(b *boot, _ *controllerpb.Bundle) {
			b.publish(`,"instruction":"`+strings.Repeat("x", maxBundle)+`"`, "")
		},
		"format_version is 2": respell(`"format_version":1`, `"format_version":2`),
		"64 lower-case":       respell(`"sha256":"`, `"sha256":"0`),
		"http://host:port":    respell("http://", ""),
		bootstrapVariable:     respell("{", "["),
	} {
		b := newBoot(t, true)
		damage(b, b.publish("", ""))
		b.fails(want)
		if files, _ := os.ReadDir(b.data); len(files) > 0 {
			t.Errorf("%s: saved %v", want, files)
		}
	}
	b := newBoot(t, false)
	b.publish("", "")
	b.fails("cannot serve its version of kagent")

	ctx, cancel := context.WithCancel(t.Context())
	b = newBoot(t, true)
	b.publish("", "")
	b.Intercept(func(string, func() error) error {
		if len(b.Calls()) == 2 {
			cancel()
		}
		return status.Error(codes.Unavailable, "down")
	})
	if _, err := b.try(ctx); err == nil || len(b.Calls()) != 2 {
		t.Errorf("a start that was stopped gives %v after %v", err, b.Calls())
	}
}

func TestOutputIsStrictOnlyIfTheBundleSaysSo(t *testing.T) {
	t.Parallel()
	for block, want := range map[string]bool{`{}`: false, `{"strict_output_schema":true}`: true} {
		config := `{"agent":{"name":"desk","model":{"model":"m","openai":` + block + `},"output":{"json_schema":"eyJ0eXBlIjoib2JqZWN0In0="}}}`
		loaded, err := parseBundle(&controllerpb.Bundle{ConfigJson: []byte(config)}, func(string) (string, bool) { return "", false })
		rig.Must(t, err)
		if got := loaded.Revision.Config.Model.StrictOutput; got == nil || *got != want {
			t.Errorf("%s: got %v", block, got)
		}
	}
}

// The egress gateway replaces a placeholder in a header, and never adds the header.
func TestAnAgentWithAnOutputSchemaKeepsItsHeaders(t *testing.T) {
	t.Parallel()
	const config = `{"agent":{"name":"desk","model":{"model":"m","headers":{"X-Key":"injected"},"openai":{}},"output":{"json_schema":"eyJ0eXBlIjoib2JqZWN0In0="}}}`
	env := revision.MapEnv(nil)
	loaded, err := parseBundle(&controllerpb.Bundle{ConfigJson: []byte(config)}, env)
	rig.Must(t, err)
	resolved, err := loaded.Revision.Resolve(loaded.Revision.Env(env))
	rig.Must(t, err)
	if got := resolved.Config.Model.Headers; got["X-Key"] != "injected" {
		t.Errorf("the model's headers are %v", got)
	}
}

// serveRepository serves, over HTTPS and to the placeholder only, a repository whose README says "first" at the tag v1
// and "second" on main. It returns the id of the first commit.
func serveRepository(t *testing.T, format string) (url, first string, requests *atomic.Int32) {
	dir, requests := t.TempDir(), new(atomic.Int32)
	rig.Git(t, dir, "init", "--initial-branch=main", "--object-format="+format)
	for _, text := range []string{"first", "second"} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, "README"), []byte(text), 0o600))
		rig.Commit(t, dir)
	}
	rig.Git(t, dir, "tag", "-a", "-m", "One", "v1", "HEAD~")
	backend := rig.GitBackend(t, dir)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") != "kagent-credential-injected" {
			http.Error(w, "private", http.StatusForbidden)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	rig.Must(t, os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("GIT_SSL_CAINFO", trusted)
	return server.URL + "/.git", rig.Git(t, dir, "rev-parse", "HEAD~"), requests
}

func TestGitWorkspace(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		url, first, requests := serveRepository(t, format)
		source := func(url, ref string, authorize bool) string {
			return fmt.Sprintf(`,"workspace":{"url":%q,"ref":%q,"authorization":%t}`, url, ref, authorize)
		}
		var b *boot
		holds := func(want string) {
			t.Helper()
			if got, err := os.ReadFile(filepath.Join(b.data, "workspace", "README")); string(got) != want {
				t.Errorf("%s: README has %q (%v), want %q", format, got, err, want)
			}
		}
		for ref, want := range map[string]string{"main": "second", "v1": "first", first: "first"} {
			b = newBoot(t, true)
			b.publish("", source(url, ref, true))
			b.starts("", 1)
			holds(want)
		}

		before := requests.Load()
		rig.Must(t, os.WriteFile(filepath.Join(b.data, "workspace", "README"), []byte("edited"), 0o600))
		b.starts("", 1)
		b.publish("", source(url, "refs/heads/main", true))
		b.starts("", 2)
		holds("edited")
		rig.Must(t, os.RemoveAll(filepath.Join(b.data, "workspace")))
		b.starts("", 2)
		holds("")
		if requests.Load() != before {
			t.Error("a workspace was fetched a second time")
		}

		b = newBoot(t, true)
		for want, config := range map[string]string{
			"403": source(url, "main", false), `no branch or tag "next"`: source(url, "next", true),
			"must be https": source("file://"+b.data, "main", false), "no branch, tag or commit": source(url, "--all", true),
		} {
			b.publish("", config)
			b.fails(want)
			holds("")
		}
	}
}

package host_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A stallingStore calls deleted once a session's log is gone.
type stallingStore struct {
	snapshot.Store
	deleted func()
}

func (s stallingStore) Delete(ctx context.Context, key string, head snapshot.Head) error {
	err := s.Store.Delete(ctx, key, head)
	if strings.HasPrefix(key, "sessions/") {
		s.deleted()
	}
	return err
}

// A fleet is hosts with file tools, whose one session makes the call that each message spells out.
type fleet struct {
	t   *testing.T
	rev *revision.Revision
	ref runtime.Ref
}

func newFleet(t *testing.T) fleet {
	url := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if results := request.Results(); len(results) > 0 {
			return scripted.Say(transcript.Join(results[0].Parts)), nil
		}
		name, arguments, _ := strings.Cut(request.Prompt(), " ")
		return &transcript.Reply{Calls: []transcript.Call{{Name: name, Arguments: arguments}}}, nil
	}).Serve(t)
	rev := rig.Value(revision.New("kagent", "a", &revision.Agent{Model: &revision.Model{Type: revision.OpenAI, Model: "m", BaseURL: url}}, nil))
	return fleet{t, rev, runtime.Ref{Agent: rev.ID(), ID: "s"}}
}

func (f fleet) open(opts host.Options) *host.Host {
	opts.Revision, opts.Env, opts.Workspace.Enabled = f.rev, rig.LookupIn([]string{"OPENAI_API_KEY=key"}), new(true)
	h := rig.Value(host.New(f.t.Context(), &opts))
	f.t.Cleanup(h.Close)
	return h
}

func (f fleet) say(h *host.Host, text string) string {
	return rig.Value(runtime.Collect(h.Session(f.ref).Turn(f.t.Context(), f.rev, runtime.Input{Parts: transcript.Text(text)}))).Answer()
}

func TestADeletionFindsTheCheckpointsOfAnotherDataFolder(t *testing.T) {
	f, dir := newFleet(t), t.TempDir()
	stored := func() int { return len(rig.Value(filepath.Glob(filepath.Join(dir, "files_*")))) }
	f.say(f.open(host.Options{Location: dir, DataDir: t.TempDir()}), `write_file {"file_path":"notes","content":"private"}`)
	rig.Equal(t, "bundles", stored(), 1)
	rig.Must(t, f.open(host.Options{Location: dir, DataDir: dir}).Session(f.ref).Delete(t.Context()))
	rig.Equal(t, "bundles after the deletion", stored(), 0)
}

func TestADeletionSparesTheFilesOfTheIDsNextSession(t *testing.T) {
	f, store := newFleet(t), snapshot.Memory()
	say, ref := f.say, f.ref
	replica := func(store snapshot.Store, disk string) *host.Host {
		return f.open(host.Options{Store: store, DataDir: disk})
	}
	disk := t.TempDir()
	a := replica(stallingStore{store, func() { say(replica(store, disk), `write_file {"file_path":"notes","content":"the next life's"}`) }}, disk)
	say(a, `write_file {"file_path":"notes","content":"old"}`)
	rig.Must(t, a.Session(ref).Delete(t.Context()))

	rig.Contains(t, say(replica(store, t.TempDir()), `read_file {"file_path":"notes"}`), "the next life's")
	left := rig.Value(filepath.Glob(filepath.Join(disk, "workspaces", "*", "notes")))
	rig.Equal(t, "workspaces on the disk", len(left), 1)
	rig.Equal(t, "the one that is left", string(rig.Value(os.ReadFile(left[0]))), "the next life's")
}

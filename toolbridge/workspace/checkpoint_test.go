//go:build unix

package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/workspace"
)

var opened = time.Unix(1_700_000_000, 0)

// A replica has its own disk, and a session that all replicas share.
type replica struct {
	*tt.Session
	*workspace.Workspaces
	root, dir string
}

func newReplica(t *testing.T, store snapshot.Store) replica {
	root := t.TempDir()
	w := workspace.New(root, &workspace.Options{Always: true, Checkpoints: store, Env: os.LookupEnv})
	t.Cleanup(func() { rig.Must(t, w.Remove("ab")) }) // it copes with read-only folders
	s := &tt.Session{T: t, Source: w.Source(&revision.Agent{}), Turn: toolbridge.Turn{SessionKey: "ab", Opened: opened, Number: 1}}
	return replica{s, w, root, filepath.Join(root, fmt.Sprintf("ab-%x", opened.UnixNano()))}
}

func (r replica) bash(command string) string {
	r.T.Helper()
	return r.OK("bash", tt.Args{"command": command})
}

// tree describes all that a checkpoint keeps.
func (r replica) tree() string {
	var out strings.Builder
	rig.Must(r.T, filepath.Walk(r.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == r.dir {
			return err
		}
		fmt.Fprintf(&out, "%q %v", strings.TrimPrefix(path, r.dir), info.Mode())
		if link, err := os.Readlink(path); err == nil {
			fmt.Fprint(&out, " -> ", link)
		} else if info.Mode().IsRegular() {
			fmt.Fprintf(&out, " %v %d %.20q", info.ModTime(), info.Size(), rig.Value(os.ReadFile(path)))
		}
		out.WriteString("\n")
		return nil
	}))
	return out.String()
}

// A watched store counts its use, and lets a test step in before a commit.
type watched struct {
	snapshot.Store
	reads, appends, bytes atomic.Int64
	before                func(key string, records [][]byte) error
}

func (w *watched) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	w.reads.Add(1)
	return w.Store.Read(ctx, key, after)
}

func (w *watched) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	if w.before != nil {
		if err := w.before(key, records); err != nil {
			return snapshot.Head{}, err
		}
	}
	w.appends.Add(1)
	w.bytes.Add(int64(len(slices.Concat(records...))))
	return w.Store.Append(ctx, key, after, records)
}

func countLogs(t *testing.T, store snapshot.Store) (count int) {
	for _, err := range store.List(t.Context(), "") {
		rig.Must(t, err)
		count++
	}
	return count
}

func TestFilesFollowTheSession(t *testing.T) {
	store := snapshot.Dir(t.TempDir())
	a, b := newReplica(t, store), newReplica(t, store)
	for _, command := range []string{
		`mkdir -p d/e empty && echo one >d/e/f && : >nothing && echo x >'ü %41?#:' && echo 'exit 0' >run && chmod 751 run`,
		`ln -s d/e/f link && ln -s /etc/passwd out && ln -s nowhere dangling && head -c 9000000 /dev/urandom >big && cksum big >sum`,
		`cksum big | cmp - sum && chmod 400 d/e/f && chmod 500 d/e && rmdir uploads && rm nothing`,
		`chmod 700 d/e && rm -r d link && echo file >d && mkdir link && rm out && echo mine >out`,
		`echo aaa >p && echo bbb >q && touch -r p q`,
		`mv q p`,
	} {
		a.bash(command)
		b.bash("true")
		rig.Equal(t, command, b.tree(), a.tree())
		a, b = b, a
	}
	a.bash(`ln -s "$PWD/p" absolute && mkfifo pipe && mkdir .home && echo token >.home/login`)
	rig.Equal(t, "elsewhere", b.bash(`readlink absolute; ls -d pipe .home 2>/dev/null || true`), "p\n")

	b.Turn.Opened = opened.Add(time.Second)
	b.Fails("read_file", tt.Args{"file_path": "p"}, "no such file")
	rig.Must(t, b.Remove("ab"))
	rig.Equal(t, "logs left", countLogs(t, store), 0)
	rig.Equal(t, "files left", len(rig.Value(os.ReadDir(b.root))), 0)
}

func TestOnlyChangesAreStored(t *testing.T) {
	store := &watched{Store: snapshot.Memory()}
	a := newReplica(t, store)
	a.Offer()
	rig.Equal(t, "requests of a turn that touches no file", store.reads.Load()+store.appends.Load(), 0)
	rig.Equal(t, "its files", len(rig.Value(os.ReadDir(a.root))), 0)
	a.bash("ls")
	rig.Equal(t, "bytes for no change", store.bytes.Load(), 0)
	a.bash("head -c 3145728 /dev/urandom >big")
	store.bytes.Store(0)
	store.appends.Store(0)
	a.bash("echo more >>big && mv big moved")
	if n := store.bytes.Load(); n == 0 || n > 2000 {
		t.Errorf("five bytes and a rename stored %d bytes", n)
	}
	rig.Equal(t, "commits for a small change", store.appends.Load(), 2)
}

func TestParallelCallsAreAllSaved(t *testing.T) {
	store := snapshot.Memory()
	a := newReplica(t, store)
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() { a.bash(fmt.Sprintf("echo %d >f%[1]d", i)) })
	}
	calls.Wait()
	rig.Equal(t, "files", newReplica(t, store).bash("cat f? | tr -d '\n'"), "01234567")
}

func TestPastTheLimitTheModelIsTold(t *testing.T) {
	store := snapshot.Memory()
	a, b := newReplica(t, store), newReplica(t, store)
	a.bash("mkdir -p z/z && echo early >z/z/notes")
	rig.Contains(t, a.bash("dd if=/dev/null of=huge bs=1048576 seek=257 && echo late >small"), "256 MiB", `not saved`, `["huge"]`)
	rig.Contains(t, b.bash("cat z/z/notes small; ls huge; true"), "early\nlate\n", "No such file", `restored without what had not been saved: ["huge"]`)
	rig.Contains(t, b.bash("mkdir many && cd many && seq 10010 | xargs touch"), "10000 readable files", " more]")
	rig.Equal(t, "earlier work", strings.HasPrefix(a.bash("cat z/z/notes small"), "early\nlate\n"), true)
}

func TestAStaleReplicaOverwritesNothing(t *testing.T) {
	store := &watched{Store: snapshot.Memory()}
	a, b := newReplica(t, store), newReplica(t, store.Store)
	read := tt.Args{"file_path": "notes"}
	a.bash("echo first >notes")

	// It freezes just before its commit.
	store.before = func(key string, _ [][]byte) error {
		if strings.HasPrefix(key, "workspaces/") {
			b.bash("echo newer >notes")
		}
		return nil
	}
	a.Fails("bash", tt.Args{"command": "echo stale >notes; touch extra"}, "could not be saved")
	store.before = nil
	a.Gives("read_file", read, "     1|newer")
	a.Fails("read_file", tt.Args{"file_path": "extra"}, "no such file")

	// It has the latest files, and loses its turn while the command runs.
	logs := countLogs(t, store)
	ctx := httpx.WithConfirm(t.Context(), func() error {
		if _, err := os.Stat(filepath.Join(a.dir, "ran")); err == nil {
			return errors.New("taken over")
		}
		return nil
	})
	outcome := a.Tool("bash").Run(ctx, &toolbridge.Call{Turn: &a.Turn, Arguments: []byte(`{"command":"echo stale >notes; touch ran"}`)})
	rig.Contains(t, transcript.Join(outcome.Result.Parts), "could not be saved", "taken over")
	b.Gives("read_file", read, "     1|newer")
	rig.Equal(t, "logs", countLogs(t, store), logs)
}

func TestAFailedSaveIsReportedAndMadeUpFor(t *testing.T) {
	store := &watched{Store: snapshot.Memory(), before: func(string, [][]byte) error { return errors.New("an outage") }}
	a := newReplica(t, store)
	a.Fails("write_file", tt.Args{"file_path": "notes", "content": "kept"}, "could not be saved")
	store.before = nil
	a.Gives("read_file", tt.Args{"file_path": "notes"}, "     1|kept")
	newReplica(t, store).Gives("read_file", tt.Args{"file_path": "notes"}, "     1|kept")
}

func TestARestoreStaysInside(t *testing.T) {
	outside := t.TempDir()
	for _, entries := range []string{
		`{"path":"../escaped","mode":420}`,
		fmt.Sprintf(`{"path":"%s/escaped","mode":420}`, outside),
		fmt.Sprintf(`{"path":"a","link":%q},{"path":"a/escaped","mode":420}`, outside),
	} {
		store := snapshot.Memory()
		a := newReplica(t, store)
		for key, record := range map[string]string{"files/%s/m": `{"entries":[` + entries + `]}`, "workspaces/%s": `{"turn":1,"manifest":"m"}`} {
			rig.Value(store.Append(t.Context(), fmt.Sprintf(key, filepath.Base(a.dir)), snapshot.Head{}, [][]byte{[]byte(record)}))
		}
		a.Fails("bash", tt.Args{"command": "true"}, "could not be restored")
		for _, dir := range []string{outside, a.root} {
			_, err := os.Lstat(filepath.Join(dir, "escaped"))
			rig.ErrorIs(t, err, fs.ErrNotExist)
		}
	}
}

func TestAnEarlierReleasesFolderIsPickedUp(t *testing.T) {
	for _, othersFirst := range []string{"true", "echo new >new"} {
		store := snapshot.Memory()
		a, b := newReplica(t, store), newReplica(t, store)
		tt.Write(t, filepath.Join(a.root, "ab"), map[string]string{"outputs/old": "kept"})
		b.bash(othersFirst)
		a.Gives("read_file", tt.Args{"file_path": "outputs/old"}, "     1|kept")
		b.Gives("read_file", tt.Args{"file_path": "outputs/old"}, "     1|kept")
		rig.Equal(t, "tree", b.tree(), a.tree())
	}
}

func TestAForkHasTheFilesOfItsTurn(t *testing.T) {
	store := snapshot.Memory()
	a := newReplica(t, store)
	for a.Turn.Number = 1; a.Turn.Number <= 3; a.Turn.Number++ {
		a.bash(fmt.Sprint("echo >>turns ", a.Turn.Number))
	}
	fork, again := newReplica(t, store), newReplica(t, store)
	fork.Turn.SessionKey, fork.Turn.Number = "cd", 2
	again.Turn.SessionKey, again.Turn.Number = "ef", 1
	rig.Must(t, a.Fork(t.Context(), &a.Turn, &fork.Turn))
	rig.Must(t, a.Fork(t.Context(), &fork.Turn, &again.Turn))

	gone := func(owner workspace.Owner) (bool, error) { return owner.Key == "ab" && owner.Opened.Equal(opened), nil }
	rig.Must(t, a.SweepStore(t.Context(), gone))
	newReplica(t, store).Fails("read_file", tt.Args{"file_path": "turns"}, "no such file")
	rig.Equal(t, "the fork", fork.bash("cat turns"), "1\n2\n")
	rig.Equal(t, "its fork", again.bash("cat turns"), "1\n")
}

package workspace_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func TestAWorkspaceBelongsToOneLife(t *testing.T) {
	root, notes := t.TempDir(), tt.Args{"file_path": "notes"}
	life := func(user string, opened time.Time) *tt.Session {
		s, _ := open(t, root, workspace.Options{Store: "s3://ours"})
		s.Turn.Caller.User, s.Turn.Opened = user, opened
		return s
	}
	// Alice's folder is as the first release left it.
	old := tt.Write(t, filepath.Join(root, "ab"), map[string]string{"notes": "Alice's"})
	alice, bob := life("alice", time.Now().Add(-time.Hour)), life("bob", time.Now().Add(time.Minute))
	bob.Fails("read_file", notes, "no such file")
	alice.Gives("read_file", notes, "     1|Alice's")
	alice.Gives("read_file", tt.Args{"file_path": old + "/notes"}, "     1|Alice's")
	bob.Fails("read_file", tt.Args{"file_path": old + "/notes"}, "outside the workspace")
	bob.OK("write_file", tt.Args{"file_path": "notes", "content": "Bob's"})

	gone := func(owner workspace.Owner) (bool, error) { return owner.User == "alice", nil }
	for _, c := range []struct {
		store   string
		entries int
	}{{"s3://other", 5}, {"s3://ours", 2}} {
		err := workspace.New(root, &workspace.Options{Store: c.store}).Sweep(t.Context(), gone)
		if left, _ := os.ReadDir(root); err != nil || len(left) != c.entries {
			t.Errorf("the sweep of %s left %v, %v", c.store, left, err)
		}
	}
	bob.Gives("read_file", notes, "     1|Bob's")
	err := workspace.New(root, &workspace.Options{Store: "s3://ours"}).Remove("ab")
	if left, _ := os.ReadDir(root); err != nil || len(left) > 0 {
		t.Errorf("Remove left %v, %v", left, err)
	}
}

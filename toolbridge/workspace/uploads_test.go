package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func TestAttachmentsLandInUploads(t *testing.T) {
	s, dir := open(t, t.TempDir(), workspace.Options{})
	for _, c := range []struct{ name, content, want string }{
		{"q3.xlsx", "PK\x00one", "q3.xlsx"},
		{"q3.xlsx", "PK\x00one", "q3.xlsx"},
		{"q3.xlsx", "PK\x00two", "q3-2.xlsx"},
		{"第3四半期 & <案>.csv", "a", "第3四半期 & <案>.csv"},
		{"../../report.txt", "b", "report.txt"},
		{`C:\Users\ada\a` + "\nb.txt", "c", "a_b.txt"},
		{"..", "d", "attachment"},
		{"", "", "attachment-2"},
		{strings.Repeat("長", 200) + ".pdf", "e", strings.Repeat("長", 66) + ".pdf"},
	} {
		s.Turn.Files = []transcript.Part{{Name: c.name, Bytes: []byte(c.content)}}
		offer := s.Source.Offer(t.Context(), &s.Turn)
		held, err := os.ReadFile(filepath.Join(dir, "uploads", c.want))
		rig.Must(t, err)
		if string(held) != c.content || !strings.HasSuffix(strings.Join(offer.Notes, ""), ":\nuploads/"+c.want) {
			t.Errorf("%q: the file holds %q, and the notes are %q", c.name, held, offer.Notes)
		}
	}
}

func TestAttachmentsFollowTheSession(t *testing.T) {
	store := snapshot.Memory()
	a, b := newReplica(t, store), newReplica(t, store)
	a.Turn.Files = []transcript.Part{{Name: "q3.csv", Bytes: []byte("revenue")}}
	a.Session.Source.Offer(t.Context(), &a.Turn)
	b.Gives("read_file", tt.Args{"file_path": "uploads/q3.csv"}, "     1|revenue")
}

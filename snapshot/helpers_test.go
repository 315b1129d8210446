package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A place is where a store lives. Each call of open stands for another process.
type place interface {
	open(t testing.TB) Store
	// edit replaces the stored bytes of a commit; nil removes them. Before it, no commit may have been edited.
	edit(t testing.TB, key string, commit int, change func([]byte) []byte)
	editBlob(t testing.TB, key string, change func([]byte) []byte)
	// files returns everything that is stored, by name.
	files(t testing.TB) map[string][]byte
}

type dirPlace string

func (d dirPlace) open(testing.TB) Store { return Dir(string(d)) }

func (d dirPlace) file(name string) string { return filepath.Join(string(d), flatten(name)) }

func (d dirPlace) rewrite(t testing.TB, name string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(d.file(name))
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(d.file(name), change(data), 0o600))
}

func (d dirPlace) edit(t testing.TB, key string, commit int, change func([]byte) []byte) {
	t.Helper()
	d.rewrite(t, key+logExtension, func(data []byte) []byte {
		segments := split(t, data)
		segments[commit-1] = change(segments[commit-1])
		return slices.Concat(segments...)
	})
}

func (d dirPlace) editBlob(t testing.TB, key string, change func([]byte) []byte) {
	d.rewrite(t, key+blobExtension, change)
}

func (d dirPlace) files(t testing.TB) map[string][]byte {
	entries, _ := os.ReadDir(string(d))
	files := map[string][]byte{}
	for _, entry := range entries {
		data, err := os.ReadFile(d.file(entry.Name()))
		rig.Must(t, err)
		files[entry.Name()] = data
	}
	return files
}

func split(t testing.TB, data []byte) (segments [][]byte) {
	t.Helper()
	for len(data) > 0 {
		segment, err := firstSegment(data)
		rig.Must(t, err)
		segments, data = append(segments, bytes.Clone(segment)), data[len(segment):]
	}
	return segments
}

type s3Place struct {
	server *rig.S3Server
	prefix string
}

var prefixes atomic.Int64

func newS3Place(server *rig.S3Server) s3Place {
	return s3Place{server, fmt.Sprintf("team a/%d", prefixes.Add(1))}
}

func (p s3Place) open(t testing.TB) Store { return p.openWith(t) }

// openWith takes NAME=VALUE pairs that override the server's.
func (p s3Place) openWith(t testing.TB, variables ...string) *s3Store {
	t.Helper()
	store, err := Open(p.server.Location(p.prefix), rig.LookupIn(append(p.server.Env(), variables...)))
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, store.(io.Closer).Close()) })
	return store.(*s3Store)
}

func (p s3Place) log(t testing.TB, key string) (log s3Log) {
	rig.Must(t, p.openWith(t).withLog("find", key, func(l s3Log) error { log = l; return nil }))
	return log
}

func (p s3Place) rewrite(t testing.TB, name string, change func([]byte) []byte) {
	t.Helper()
	b := p.openWith(t).bucket
	data, err := b.get(t.Context(), name)
	rig.Must(t, err)
	data = change(data)
	if data == nil {
		rig.Must(t, b.remove(t.Context(), name))
	} else {
		rig.Must(t, b.put(t.Context(), name, data))
	}
}

func (p s3Place) edit(t testing.TB, key string, commit int, change func([]byte) []byte) {
	p.rewrite(t, p.log(t, key).slotName(uint64(commit)), change)
}

func (p s3Place) editBlob(t testing.TB, key string, change func([]byte) []byte) {
	p.rewrite(t, p.openWith(t).blobName(key), change)
}

func (p s3Place) files(t testing.TB) map[string][]byte {
	b, files := p.openWith(t).bucket, map[string][]byte{}
	objects, err := b.list(t.Context(), p.prefix+"/", 0, nil)
	rig.Must(t, err)
	for _, o := range objects {
		files[strings.TrimPrefix(o.name, p.prefix+"/")], err = b.get(t.Context(), o.name)
		rig.Must(t, err)
	}
	return files
}

// onBoth calls run for each backend, with a function that makes an empty place.
func onBoth[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, run func(t T, newPlace func(testing.TB) place)) {
	t.Run("dir", func(t T) {
		run(t, func(t testing.TB) place { return dirPlace(filepath.Join(t.TempDir(), "new", "store")) })
	})
	t.Run("s3", func(t T) {
		server := rig.S3(t)
		run(t, func(testing.TB) place { return newS3Place(server) })
	})
}

// wantError checks that err is target, if that is not nil, and that it has each of the phrases.
func wantError(t testing.TB, err, target error, phrases ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v %q", err, target, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q lacks %q", err, phrase)
		}
	}
}

func records(texts ...string) (records [][]byte) {
	for _, text := range texts {
		records = append(records, []byte(text))
	}
	return records
}

func numbered(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint("record ", i+1))
	}
	return texts
}

// write commits each text by itself.
func write(t testing.TB, store Store, key string, head Head, texts ...string) Head {
	t.Helper()
	for _, text := range texts {
		var err error
		head, err = store.Append(t.Context(), key, head, records(text))
		rig.Must(t, err)
	}
	return head
}

func tryAppend(t testing.TB, store Store, key string, after Head) error {
	_, err := store.Append(t.Context(), key, after, records("attempt"))
	return err
}

func tryRead(t testing.TB, store Store, key string, after Head) error {
	_, err := store.Read(t.Context(), key, after)
	return err
}

func wantTail(t testing.TB, store Store, key string, after Head, want Tail) {
	t.Helper()
	got, err := store.Read(t.Context(), key, after)
	rig.Must(t, err)
	if got.Head != want.Head || got.Reset != want.Reset || !slices.EqualFunc(got.Records, want.Records, bytes.Equal) {
		t.Fatalf("after %v, got %d records %.20q, head %v, reset %v\nwant %d records %.20q, head %v, reset %v", after,
			len(got.Records), got.Records, got.Head, got.Reset, len(want.Records), want.Records, want.Head, want.Reset)
	}
}

func wantLog(t testing.TB, store Store, key string, head Head, texts ...string) {
	t.Helper()
	wantTail(t, store, key, Head{}, Tail{Records: records(texts...), Head: head})
}

func wantKeys(t testing.TB, store Store, prefix string, want ...string) {
	t.Helper()
	var got []string
	for info, err := range store.List(t.Context(), prefix) {
		rig.Must(t, err)
		got = append(got, info.Key)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("List(%q) = %q, want %q", prefix, got, want)
	}
}

func wantErased(t testing.TB, p place, text string) {
	t.Helper()
	for name, data := range p.files(t) {
		if bytes.Contains(data, []byte(text)) {
			t.Errorf("%s still holds %q", name, text)
		}
	}
}

func flipBit(at int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[(at+len(data))%len(data)] ^= 4
		return data
	}
}

func removed([]byte) []byte { return nil }

package skills

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
)

// Tar makes an archive of entries written as "file=content", "script*=content", "folder/", "link->target" or "hard=>target".
func Tar(t *testing.T, entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		header, content := &tar.Header{Name: entry, Typeflag: tar.TypeDir}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		} else if name, text, ok := strings.Cut(entry, "="); ok {
			header, content = &tar.Header{Name: strings.TrimSuffix(name, "*"), Size: int64(len(text)), Mode: 0o644}, text
			if strings.HasSuffix(name, "*") {
				header.Mode = 0o4777
			}
		}
		rig.Must(t, w.WriteHeader(header))
		_, err := w.Write([]byte(content))
		rig.Must(t, err)
	}
	rig.Must(t, w.Close())
	return out.Bytes()
}

func Gzip(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	rig.Must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func Zip(t *testing.T, entries ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		file, err := w.CreateHeader(&zip.FileHeader{Name: name})
		rig.Must(t, err)
		_, err = file.Write([]byte(content))
		rig.Must(t, err)
	}
	rig.Must(t, w.Close())
	return out.Bytes()
}

// Describe lists the files and links in dir, in the notation of Tar.
func Describe(t *testing.T, dir string) string {
	t.Helper()
	var entries []string
	rig.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			entries = append(entries, name+"->"+target)
			return nil
		}
		info, err := entry.Info()
		rig.Must(t, err)
		data, err := os.ReadFile(filepath.Join(dir, name))
		if name != skillFile {
			entries = append(entries, name+map[fs.FileMode]string{0o444: "=", 0o555: "*="}[info.Mode()]+string(data))
		}
		return err
	}))
	return strings.Join(entries, " ")
}

// unpackLayers also checks that nothing appears or changes beside the package.
func unpackLayers(t *testing.T, layers ...[]byte) (string, error) {
	t.Helper()
	scratch := tt.Write(t, t.TempDir(), map[string]string{"beside": "untouched"})
	dir, err := unpack(scratch, func(into *tree) (err error) {
		for _, layer := range layers {
			err = cmp.Or(err, into.download(bytes.NewReader(layer), true))
		}
		return err
	})
	entries, _ := os.ReadDir(scratch)
	if data, _ := os.ReadFile(filepath.Join(scratch, "beside")); len(entries) != 2 || string(data) != "untouched" {
		t.Errorf("beside the package: %v, %q", entries, data)
	}
	return dir, err
}

func TestUnpack(t *testing.T) {
	plain := Tar(t, "./", "./a=1", "/b/c*=2", "d->b/c", "e=>a")
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	rig.Must(t, err)
	const all = "a=1 b/c*=2 d->b/c e=1"
	for name, c := range map[string]struct {
		layers [][]byte
		want   string
	}{
		"tar":            {[][]byte{plain}, all},
		"gzip":           {[][]byte{Gzip(t, plain)}, all},
		"zstd":           {[][]byte{encoder.EncodeAll(plain, nil)}, all},
		"zip of Windows": {[][]byte{Zip(t, `a\`, `a\b=1`, "c/", "c/d=2")}, "a/b=1 c/d=2"},
		"later layer":    {[][]byte{plain, Tar(t, "a/", "a/x=3", "b=4", "d=5")}, "a/x=3 b=4 d=5 e=1"},
		"whiteouts":      {[][]byte{plain, Tar(t, ".wh.b=", ".wh.d=", ".wh.none=", "a=new", ".wh.a=")}, "a=new e=1"},
		"opaque folder":  {[][]byte{Tar(t, "a/old=1", "a/b/old=2", "a/c/d/old=3", "z=4"), Tar(t, "a/b/new=5", "a/.wh..wh..opq=")}, "a/b/new=5 z=4"},
	} {
		dir, err := unpackLayers(t, c.layers...)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := Describe(t, dir); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	var huge bytes.Buffer
	rig.Must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: maxPackageBytes + 1}))
	damaged := Gzip(t, Tar(t, "a=1"))
	damaged[len(damaged)-5]++
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"parent":        {Tar(t, "../beside=x"), "outside the package"},
		"deep path":     {Tar(t, strings.Repeat("d/", 3000)+"f=x"), "limit of 32 folders"},
		"zip parent":    {Zip(t, `..\beside=x`), "outside the package"},
		"link":          {Tar(t, "a->../beside"), "outside the package"},
		"absolute link": {Tar(t, "a->/beside"), "outside the package"},
		"two links":     {Tar(t, "here->.", "a->here/../beside"), "outside the package"},
		"through links": {Tar(t, "here->.", "up->here/..", "up/beside=x"), "escapes"},
		"hard link":     {Tar(t, "a=>../beside"), "outside the package"},
		"whiteout":      {Tar(t, ".wh...="), "outside the package"},
		"too large":     {huge.Bytes(), "100 MiB"},
		"too many":      {Tar(t, slices.Repeat([]string{"a/"}, maxPackageEntries+1)...), "10,000"},
		"damaged gzip":  {damaged, "checksum"},
		"damaged zip":   {bytes.Replace(Zip(t, "a=content"), []byte("content"), []byte("CONTENT"), 1), "checksum"},
		"no archive":    {[]byte("<html>"), "not a whole tar or zip archive"},
	} {
		if _, err := unpackLayers(t, c.archive); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %.200v, want %q", name, err, c.want)
		}
	}
}

func TestOversizedDownloadsAreStopped(t *testing.T) {
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "tmp_pack"))
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, file.Truncate(maxArchiveBytes+1))
	if _, err := io.Copy(io.Discard, bounded(file)); !errors.Is(err, errTooLarge) {
		t.Errorf("an archive: %v", err)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		ctx, stop := context.WithCancelCause(ctx)
		limitSize(ctx, stop, dir)
		if !errors.Is(context.Cause(ctx), errTooLarge) {
			t.Errorf("git: %v", context.Cause(ctx))
		}
	})
}

func TestRandomArchivesStayInside(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func(parts ...string) string {
		out := parts[random.IntN(len(parts))]
		for random.IntN(2) == 0 {
			out += "/" + parts[random.IntN(len(parts))]
		}
		return out
	}
	for range 200 {
		var entries []string
		for range 4 {
			target := name("a", "b", ".", "..", "beside")
			entries = append(entries, name("a", "b", "beside", ".wh.beside")+[]string{"=x", "/", "->" + target, "->" + target, "=>" + target}[random.IntN(5)])
		}
		if _, err := unpackLayers(t, Tar(t, entries...)); t.Failed() {
			t.Fatalf("%q: %v", entries, err)
		}
	}
}

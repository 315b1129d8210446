package skills

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// download saves an archive whole, so that nothing is unpacked before content has reported any fault at its end.
func (t *tree) download(content io.Reader, layer bool) error {
	file, err := os.CreateTemp(t.scratch, "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	size, err := io.Copy(file, bounded(content))
	if err != nil {
		return err
	}
	stream := bufio.NewReader(io.NewSectionReader(file, 0, size))
	switch magic, _ := stream.Peek(4); {
	case bytes.Equal(magic, []byte("PK\x03\x04")):
		return t.unzip(file, size)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		plain, err := gzip.NewReader(stream)
		if err != nil {
			return err
		}
		return t.untar(plain, layer)
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		plain, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return err
		}
		defer plain.Close()
		return t.untar(plain, layer)
	}
	return t.untar(stream, layer)
}

// bounded fails where an archive goes on past the limit.
func bounded(r io.Reader) io.Reader {
	return io.MultiReader(io.LimitReader(r, maxArchiveBytes), tooLargeUnlessEnded{r})
}

type tooLargeUnlessEnded struct{ io.Reader }

func (r tooLargeUnlessEnded) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		return 0, errTooLarge
	}
	return 0, err
}

// untar unpacks a tar stream. In an image's layer, whiteout entries remove what earlier layers wrote.
func (t *tree) untar(stream io.Reader, layer bool) error {
	clear(t.written)
	stream = bounded(stream)
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, stream) // A compressed stream's checksum comes last.
			return err
		case errors.Is(err, tar.ErrHeader), errors.Is(err, io.ErrUnexpectedEOF):
			err = errors.New("this is not a whole tar or zip archive")
		case err != nil:
		case layer && strings.HasPrefix(path.Base(header.Name), ".wh."):
			err = t.whiteout(header.Name)
		case header.Typeflag == tar.TypeDir:
			err = t.folder(header.Name)
		case header.Typeflag == tar.TypeReg, header.Typeflag == tar.TypeGNUSparse:
			err = t.file(header.Name, fs.FileMode(header.Mode&0o777), header.Size, archive)
		case header.Typeflag == tar.TypeSymlink:
			err = t.symlink(header.Name, header.Linkname)
		case header.Typeflag == tar.TypeLink:
			err = t.hardLink(header.Name, header.Linkname)
		}
		if err != nil {
			return err
		}
	}
}

func (t *tree) whiteout(entry string) error {
	entry, err := t.admit(entry)
	if err != nil {
		return err
	}
	dir, base := path.Dir(entry), path.Base(entry)
	hidden := dir
	if base != ".wh..wh..opq" {
		hidden, err = local(path.Join(dir, strings.TrimPrefix(base, ".wh.")))
		if err != nil {
			return err
		}
	}
	return fs.WalkDir(t.root.FS(), hidden, func(name string, _ fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist) && name != hidden:
			return nil // a folder that was removed just now
		case name == "." || t.written[name]:
			return err
		}
		return t.root.RemoveAll(name)
	})
}

func (t *tree) unzip(file io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if err := t.unzipEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) unzipEntry(entry *zip.File) error {
	if entry.Mode().IsDir() || strings.HasSuffix(entry.Name, `\`) {
		return t.folder(entry.Name)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if entry.Mode().Type() != fs.ModeSymlink {
		return t.file(entry.Name, entry.Mode(), int64(entry.UncompressedSize64), content)
	}
	target, err := io.ReadAll(io.LimitReader(content, 4096))
	if err != nil {
		return err
	}
	return t.symlink(entry.Name, string(target))
}

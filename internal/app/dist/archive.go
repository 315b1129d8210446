package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"
)

// An archive is files in one folder. It records nothing of the machine that packs it: no owner, umask or clock.
type archive struct {
	folder   string
	files    []file
	modified time.Time
}

type file struct {
	name       string
	executable bool
	data       []byte
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

func (a archive) writeTarGz(w io.Writer) error {
	compressed := gzip.NewWriter(w)
	packed := tar.NewWriter(compressed)
	for _, f := range a.files {
		header := &tar.Header{Name: path.Join(a.folder, f.name), Mode: int64(f.mode()), Size: int64(len(f.data)), ModTime: a.modified}
		if err := packed.WriteHeader(header); err != nil {
			return err
		}
		if _, err := packed.Write(f.data); err != nil {
			return err
		}
	}
	return errors.Join(packed.Close(), compressed.Close())
}

func (a archive) writeZip(w io.Writer) error {
	packed := zip.NewWriter(w)
	for _, f := range a.files {
		header := &zip.FileHeader{Name: path.Join(a.folder, f.name), Method: zip.Deflate, Modified: a.modified}
		header.SetMode(f.mode())
		entry, err := packed.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.data); err != nil {
			return err
		}
	}
	return packed.Close()
}

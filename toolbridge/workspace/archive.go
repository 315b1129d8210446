package workspace

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/snapshot"
)

// Content is kept in logs of one commit, since a store cannot delete blobs. docs/storage.md has the format.
const (
	checkpointPrefix = "workspaces/"
	bundlePrefix     = "files/"
	chunkBytes       = 1 << 20
	bundleBytes      = 4 << 20
	parallelBundles  = 3
)

// A chunk is a piece of a file, and its place in a bundle.
type chunk struct {
	Sum    string `json:"sha256"`
	Bundle string `json:"bundle"`
	Offset int    `json:"offset,omitzero"`
	Size   int    `json:"size"`
}

// A checkpoint is a record of a workspace's log.
type checkpoint struct {
	Turn int `json:"turn"`
	// Manifest is the bundle whose last record is the manifest, and Bundles are the others that this checkpoint added.
	Manifest string   `json:"manifest"`
	Bundles  []string `json:"bundles,omitzero"`
}

// An archive is the checkpoints of one life of a session.
type archive struct {
	store snapshot.Store
	life  string
}

func (a archive) bundleKey(id string) string { return bundlePrefix + a.life + "/" + id }

func (a archive) put(ctx context.Context, id string, records [][]byte) error {
	_, err := a.store.Append(ctx, a.bundleKey(id), snapshot.Head{}, records)
	return err
}

// get returns a bundle's records: content, a manifest, or one after the other.
func (a archive) get(ctx context.Context, id string) ([][]byte, error) {
	tail, err := a.store.Read(ctx, a.bundleKey(id), snapshot.Head{})
	if err != nil {
		return nil, err
	}
	if len(tail.Records) == 0 {
		return nil, fmt.Errorf("%w: %s is missing", snapshot.ErrCorrupt, a.bundleKey(id))
	}
	return tail.Records, nil
}

func (a archive) manifest(ctx context.Context, id string) (m manifest, err error) {
	records, err := a.get(ctx, id)
	if err != nil {
		return m, err
	}
	return m, json.Unmarshal(records[len(records)-1], &m)
}

// deleteLogs deletes those of the logs under prefix whose keys are chosen.
func deleteLogs(ctx context.Context, store snapshot.Store, prefix string, chosen func(key string) (bool, error)) error {
	var group errgroup.Group
	group.SetLimit(parallelBundles)
	for log, err := range store.List(ctx, prefix) {
		var isChosen bool
		if err == nil {
			isChosen, err = chosen(log.Key)
		}
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		if isChosen {
			group.Go(func() error { return snapshot.Remove(ctx, store, log.Key) })
		}
	}
	return group.Wait()
}

// A packer uploads the chunks that the store does not have yet.
type packer struct {
	archive
	uploads errgroup.Group
	stored  map[string]chunk // by sum
	bundles []string         // the last is being filled, if there is data
	data    []byte
}

func newPacker(a archive, known *manifest) *packer {
	p := &packer{archive: a, stored: map[string]chunk{}}
	p.uploads.SetLimit(parallelBundles)
	for _, e := range known.Entries {
		for _, c := range e.Chunks {
			p.stored[c.Sum] = c
		}
	}
	return p
}

// pack gives a manifest's files their chunks. It reads only those that may have changed.
func (p *packer) pack(ctx context.Context, root *os.Root, m, known *manifest) {
	entries := m.Entries[:0]
	for _, e := range m.Entries {
		var err error
		if before, _ := known.find(e.Path); e.Stamp != 0 && e.Stamp == before.Stamp && e.Size == before.Size && e.Modified == before.Modified {
			e.Chunks = before.Chunks
		} else if e.isFile() {
			err = eachChunk(root, e, func(data []byte) { e.Chunks = append(e.Chunks, p.add(ctx, data)) })
		}
		if err == nil {
			entries = append(entries, e)
		} else if !errors.Is(err, os.ErrNotExist) {
			m.omit(e.Path)
		}
	}
	m.Entries = entries
}

func (p *packer) add(ctx context.Context, data []byte) chunk {
	sum := sumOf(data)
	if c, ok := p.stored[sum]; ok {
		return c
	}
	if len(p.data)+len(data) > bundleBytes {
		p.upload(ctx, p.bundles[len(p.bundles)-1], p.data)
		p.data = nil
	}
	if len(p.data) == 0 {
		p.bundles = append(p.bundles, newID())
	}
	c := chunk{Sum: sum, Bundle: p.bundles[len(p.bundles)-1], Offset: len(p.data), Size: len(data)}
	p.stored[sum], p.data = c, append(p.data, data...)
	return c
}

// finish uploads the manifest together with the last of the content, which saves a small change one of its three commits.
func (p *packer) finish(ctx context.Context, turn int, manifest []byte) checkpoint {
	if len(p.data) == 0 {
		id := newID()
		p.upload(ctx, id, manifest)
		return checkpoint{Turn: turn, Manifest: id}
	}
	last := len(p.bundles) - 1
	p.upload(ctx, p.bundles[last], p.data, manifest)
	return checkpoint{Turn: turn, Manifest: p.bundles[last], Bundles: p.bundles[:last]}
}

func (p *packer) upload(ctx context.Context, id string, records ...[]byte) {
	p.uploads.Go(func() error { return p.put(ctx, id, records) })
}

// eachChunk reads a file, up to the size that it was found with.
func eachChunk(root *os.Root, e entry, visit func([]byte)) error {
	file, err := openFile(root, e)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer, content := make([]byte, min(max(e.Size, 1), chunkBytes)), io.LimitReader(file, e.Size)
	for {
		n, err := io.ReadFull(content, buffer)
		if n > 0 {
			visit(buffer[:n])
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// openFile does not wait on a pipe that a running command has put in the file's place.
func openFile(root *os.Root, e entry) (*os.File, error) {
	file, err := root.OpenFile(e.name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errSpecial, err, file.Close())
	}
	return file, nil
}

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func newID() string { return strings.ToLower(rand.Text()) }

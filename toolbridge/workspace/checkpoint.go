package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/semaphore"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

const (
	// stateSuffix names the file beside a workspace that says which checkpoint it was last made from, or saved as.
	stateSuffix = ".saved"
	// maxSavedBytes and maxSavedEntries bound a checkpoint.
	maxSavedBytes   = 256 << 20
	maxSavedEntries = 10_000
	// A save or a restore holds a few bundles at most, and all together hold four times that.
	transferBytes    = (parallelBundles + 1) * bundleBytes
	allTransferBytes = 4 * transferBytes
	saveTimeout      = 5 * time.Minute
	idleMirrors      = 4096
)

// A diskState is what a folder held when it last agreed with the store.
type diskState struct {
	// ID is the checkpoint's manifest. It is empty before the first.
	ID    string   `json:"id"`
	Files manifest `json:"files"`
}

// A mirror keeps one workspace's folder and its archive alike.
type mirror struct {
	archive
	dir       string
	transfers *semaphore.Weighted
	users     int // guarded by mirrors.mu

	mu       sync.Mutex
	head     snapshot.Head
	latest   checkpoint // at head
	restores int
}

// mirrors gives parallel calls of a session the same mirror, and remembers the heads of idle ones.
type mirrors struct {
	mu        sync.Mutex
	busy      map[string]*mirror
	idle      *simplelru.LRU[string, *mirror]
	transfers *semaphore.Weighted
}

func newMirrors() *mirrors {
	idle, _ := simplelru.NewLRU[string, *mirror](idleMirrors, nil) // fails only for a size below 1
	return &mirrors{busy: map[string]*mirror{}, idle: idle, transfers: semaphore.NewWeighted(allTransferBytes)}
}

func (all *mirrors) acquire(store snapshot.Store, dir string) (_ *mirror, release func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	m := all.busy[dir]
	if m == nil {
		m, _ = all.idle.Get(dir)
	}
	if m == nil {
		m = &mirror{archive: archive{store, filepath.Base(dir)}, dir: dir, transfers: all.transfers}
	}
	m.users++
	all.busy[dir] = m
	return m, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		m.users--
		if m.users == 0 {
			delete(all.busy, dir)
			all.idle.Add(dir, m)
		}
	}
}

// checkpointed makes a tool run on the session's latest files, and report only what the store has.
func (s *source) checkpointed(tool *toolbridge.Tool) {
	run := tool.Run
	tool.Run = func(ctx context.Context, call *toolbridge.Call) toolbridge.Outcome {
		var outcome toolbridge.Outcome
		notes, err := s.withFiles(ctx, call.Turn, func() { outcome = run(ctx, call) })
		if err != nil {
			outcome.Result.Status, notes = transcript.StatusError, append(notes, err.Error())
		}
		for _, note := range notes {
			outcome.Result.Parts = append(outcome.Result.Parts, transcript.Text("\n["+note+"]")...)
		}
		return outcome
	}
}

// withFiles restores the workspace if another replica has changed it, calls use, and saves what has changed.
// The notes and the error are for the model.
func (s *source) withFiles(ctx context.Context, turn *toolbridge.Turn, use func()) (notes []string, _ error) {
	if s.opts.Checkpoints == nil || !s.hasLives(turn) {
		use()
		return nil, nil
	}
	dir, err := s.ownDir(turn)
	if err != nil {
		return nil, err
	}
	m, release := s.mirrors.acquire(s.opts.Checkpoints, dir)
	defer release()
	restores, notes, err := m.catchUp(ctx)
	if err == nil {
		err = httpx.Confirm(ctx) // a restore may have taken long
	}
	if err != nil {
		return nil, errors.New("nothing was done, as the workspace could not be restored: " + snapshot.Redact(err))
	}
	use()
	// A canceled command may have changed files too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	warnings, err := m.save(ctx, turn.Number, restores)
	if err != nil {
		return notes, errors.New("the workspace could not be saved, so its latest changes may be lost: " + snapshot.Redact(err))
	}
	return append(notes, warnings...), nil
}

// catchUp brings the folder to the latest checkpoint. It returns how often that has been needed.
func (m *mirror) catchUp(ctx context.Context) (restores int, notes []string, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.refresh(ctx); err != nil {
		return 0, nil, err
	}
	state, tracked := m.readState()
	if !isFolder(m.dir) {
		state, tracked = diskState{Files: newManifest()}, true
		if err := m.writeState(state); err != nil {
			return 0, nil, err
		}
	}
	if m.latest.Manifest == "" || state.ID == m.latest.Manifest {
		return m.restores, nil, nil
	}
	if err := m.transfers.Acquire(ctx, transferBytes); err != nil {
		return 0, nil, err
	}
	defer m.transfers.Release(transferBytes)
	files, err := m.manifest(ctx, m.latest.Manifest)
	if err != nil {
		return 0, nil, err
	}
	root, err := makeRoot(m.dir)
	if err != nil {
		return 0, nil, err
	}
	defer root.Close()
	m.restores++
	// A folder from before there were checkpoints has files that are nowhere else. It keeps them, and the next save takes them.
	if err := m.restore(ctx, root, &files, tracked); err != nil {
		return 0, nil, err
	}
	if files.Omitted > 0 {
		notes = []string{"The workspace was restored without what had not been saved: " + files.omissions()}
	}
	return m.restores, notes, m.writeState(diskState{m.latest.Manifest, files})
}

func (m *mirror) refresh(ctx context.Context) error {
	tail, err := m.store.Read(ctx, checkpointPrefix+m.life, m.head)
	if err != nil {
		return err
	}
	latest := m.latest
	if tail.Reset || len(tail.Records) > 0 {
		latest = checkpoint{}
	}
	if len(tail.Records) > 0 {
		if err := json.Unmarshal(tail.Records[len(tail.Records)-1], &latest); err != nil {
			return err
		}
	}
	m.head, m.latest = tail.Head, latest
	return nil
}

// save makes a checkpoint if anything has changed. restores is what catchUp returned before the changes.
func (m *mirror) save(ctx context.Context, turn, restores int) (warnings []string, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if restores != m.restores {
		return nil, snapshot.ErrConflict
	}
	root, err := os.OpenRoot(m.dir)
	if errors.Is(err, os.ErrNotExist) { // the call was refused before it made the folder
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer root.Close()
	state, _ := m.readState()
	if state.ID != m.latest.Manifest { // the store has lost its checkpoints, or another process shares the folder
		state = diskState{}
	}
	known := &state.Files
	files, err := scan(root, known, quota{maxSavedBytes, maxSavedEntries})
	if err != nil {
		return nil, err
	}
	held := min(files.size(), transferBytes)
	if err := m.transfers.Acquire(ctx, held); err != nil {
		return nil, err
	}
	defer m.transfers.Release(held)
	p := newPacker(m.archive, known)
	p.pack(ctx, root, &files, known)
	if files.Omitted > 0 {
		warnings = []string{fmt.Sprintf("A workspace keeps up to %d MiB in %d readable files and folders. These are not saved, and may be gone at any time: %s",
			maxSavedBytes>>20, maxSavedEntries, files.omissions())}
	}
	if !files.same(known) {
		err = m.commit(ctx, p, turn, files)
	} else {
		err = p.uploads.Wait()
	}
	if err != nil {
		return nil, err
	}
	return warnings, m.writeState(diskState{m.latest.Manifest, files})
}

// commit follows the checkpoint that the folder was made from, and only while the turn is this process's.
// So a replica that was taken for dead cannot overwrite newer files.
func (m *mirror) commit(ctx context.Context, p *packer, turn int, files manifest) error {
	files.Entries = slices.Clone(files.Entries)
	for i := range files.Entries {
		files.Entries[i].Stamp = 0
	}
	data, manifestErr := json.Marshal(files)
	next := p.finish(ctx, turn, data)
	record, recordErr := json.Marshal(next)
	err := errors.Join(manifestErr, recordErr, p.uploads.Wait())
	if err == nil {
		err = httpx.Confirm(ctx)
	}
	if err == nil {
		var head snapshot.Head
		head, err = m.store.Append(ctx, checkpointPrefix+m.life, m.head, [][]byte{record})
		if err == nil {
			m.head, m.latest = head, next
		}
		if !errors.Is(err, snapshot.ErrConflict) { // it may have landed
			return err
		}
	}
	for _, id := range append(next.Bundles, next.Manifest) {
		if snapshot.Remove(ctx, m.store, m.bundleKey(id)) != nil {
			break // the rest go with the session
		}
	}
	return err
}

// readState reports false for a folder that has never agreed with the store.
func (m *mirror) readState() (state diskState, tracked bool) {
	data, err := os.ReadFile(m.dir + stateSuffix)
	if err != nil || json.Unmarshal(data, &state) != nil {
		return diskState{}, !errors.Is(err, os.ErrNotExist)
	}
	return state, true
}

// writeState need not be atomic: a torn file only costs a restore.
func (m *mirror) writeState(state diskState) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return os.WriteFile(m.dir+stateSuffix, data, 0o600)
}

func (m *manifest) omissions() string {
	text := fmt.Sprintf("%.200q", m.Examples)
	if more := m.Omitted - len(m.Examples); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

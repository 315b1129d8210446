//go:build linux

package soak

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/minio/minio-go/v7"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// logFile returns the log of a directory's only session.
func logFile(t *testing.T, dir string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "sessions_*.log"))
	if err != nil || len(paths) != 1 {
		t.Fatalf("want one log, got %v: %v", paths, err)
	}
	return paths[0]
}

func flipBit(t *testing.T, path string, offset int) {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Must(t, err)
	data[offset] ^= 1 << (offset % 8)
	rig.Must(t, os.WriteFile(path, data, 0o600))
}

// wantGoesOn requires that a session takes another turn, in which the model is sent every message so far.
func wantGoesOn(c *client, session, count string) {
	c.t.Helper()
	if got := a2awire.Answer(c.say(session, "Hello", a2a.TaskStateCompleted)); got != "message "+count+" has 5 bytes" {
		c.t.Fatalf("%q, want message %s", got, count)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	agent := newPuppet(t, directory(t))
	agent.setup = `mount -t tmpfs -o size=256k tmpfs "$DISK"`
	agent.env = []string{"DISK=" + agent.store.location}
	p := agent.start(t)
	c := dial(t, p.url)
	before := c.say("s", "Hello", a2a.TaskStateCompleted)

	// The disk fills in mid-turn, with a result that does not fit.
	task := c.say("s", "call fetch 400000 then hold 0", a2a.TaskStateFailed)
	rig.Contains(t, reason(task)+": "+a2awire.Answer(task), "store_error", "no space left")

	ballast := p.proc("root" + agent.store.location + "/ballast")
	rig.ErrorContains(t, os.WriteFile(ballast, make([]byte, 1<<20), 0o600), "no space left")
	for _, session := range []string{"s", "new"} {
		_, err := c.send(message(session, "call hold 0 then "+filler(10_000)))
		rig.ErrorContains(t, err, "no space left")
	}
	c.want(before.ID, a2a.TaskStateCompleted)

	rig.Must(t, os.Remove(ballast))
	c.want(task.ID, a2a.TaskStateFailed)
	wantGoesOn(c, "s", "3")
	wantGoesOn(c, "new", "1")
	if agent.fetches.Load() != 1 || agent.holds.Load() != 0 {
		t.Errorf("fetch ran %d times and hold %d, want 1 and 0", agent.fetches.Load(), agent.holds.Load())
	}
}

// TestTornWrite cuts the last commit short, as a power cut would have before the turn's end was reported.
func TestTornWrite(t *testing.T) {
	t.Parallel()
	agent := newPuppet(t, directory(t))
	p := agent.start(t)
	c := dial(t, p.url)
	first, second := c.say("s", "Hello", a2a.TaskStateCompleted), c.say("s", "call fetch 10", a2a.TaskStateCompleted)
	p.kill()
	path := logFile(t, agent.store.location)
	whole, err := os.ReadFile(path)
	rig.Must(t, err)
	last, cuts := bytes.LastIndex(whole, []byte("BRDL")), random("cuts")
	for i := range size(4, 100) {
		torn := bytes.Clone(whole[:last+1+cuts.IntN(len(whole)-last-1)])
		if i%2 == 1 { // the file's size reached the disk, and not all of its data
			torn = append(torn, make([]byte, len(whole)-len(torn))...)
		}
		rig.Must(t, os.WriteFile(path, torn, 0o600))
		p := agent.start(t)
		c := dial(t, p.url)
		c.want(first.ID, a2a.TaskStateCompleted)
		wantState(t, rig.Value(c.settled(second.ID)), a2a.TaskStateCompleted)
		wantGoesOn(c, "s", "3")
		p.kill()
	}
	if got := agent.fetches.Load(); got != 1 {
		t.Errorf("the tool ran %d times", got)
	}
}

// wantDamaged requires that a new process neither reads nor extends a session, and tells only its log where the damage is.
func wantDamaged(t *testing.T, agent *puppet, id a2a.TaskID, where string) {
	t.Helper()
	p := agent.start(t)
	c := dial(t, p.url)
	_, getErr := c.get(id)
	_, sendErr := c.send(message("s", "Hello"))
	for _, err := range []error{getErr, sendErr} {
		if err == nil || !strings.Contains(err.Error(), "damaged") || strings.Contains(err.Error(), where) {
			t.Fatalf("want an error about damage that does not name %s, got %v", where, err)
		}
	}
	_, log := p.end(syscall.SIGTERM)
	rig.Contains(t, log, where)
}

func TestFlippedBitInAFile(t *testing.T) {
	t.Parallel()
	agent := newPuppet(t, directory(t))
	task := dial(t, agent.start(t).url).say("s", "call fetch 10", a2a.TaskStateCompleted)
	path := logFile(t, agent.store.location)
	info, err := os.Stat(path)
	rig.Must(t, err)
	offsets := random("bits").Perm(int(info.Size()))[:size(4, 200)]
	for _, offset := range append(offsets, 0, int(info.Size())-1) {
		flipBit(t, path, offset)
		wantDamaged(t, agent, task.ID, filepath.Base(path))
		flipBit(t, path, offset)
	}
	wantGoesOn(dial(t, agent.start(t).url), "s", "2")
}

func TestFlippedBitInABucket(t *testing.T) {
	t.Parallel()
	s3 := rig.S3(t)
	agent := newPuppet(t, inBucket(s3))
	task := dial(t, agent.start(t).url).say("s", "call fetch 10", a2a.TaskStateCompleted)
	bits, slots := random("bits"), 0
	for object := range s3.Client.ListObjectsIter(t.Context(), s3.Bucket, minio.ListObjectsOptions{Prefix: "soak/logs/sessions", Recursive: true}) {
		rig.Must(t, object.Err)
		body, err := s3.Client.GetObject(t.Context(), s3.Bucket, object.Key, minio.GetObjectOptions{})
		rig.Must(t, err)
		data, err := io.ReadAll(body)
		rig.Must(t, err)
		offset := bits.IntN(len(data))
		flip := func() {
			data[offset] ^= 1
			_, err := s3.Client.PutObject(t.Context(), s3.Bucket, object.Key, bytes.NewReader(data), object.Size, minio.PutObjectOptions{})
			rig.Must(t, err)
		}
		flip()
		wantDamaged(t, agent, task.ID, filepath.Base(object.Key))
		flip()
		slots++
	}
	if slots < 3 {
		t.Fatalf("found %d commits", slots)
	}
	wantGoesOn(dial(t, agent.start(t).url), "s", "2")
}

func TestS3Outage(t *testing.T) {
	t.Parallel()
	// stopInMidTurn stops S3 while the first of a turn's two calls runs.
	stopInMidTurn := func(t *testing.T, env ...string) (*rig.S3Server, *puppet, *client, a2a.TaskID) {
		t.Parallel()
		s3 := rig.S3(t)
		agent := newPuppet(t, inBucket(s3), env...)
		c := dial(t, agent.start(t).url)
		wantGoesOn(c, "s", "1")
		task := c.begin(message("s", "call hold 0 then fetch 1"))
		agent.awaitHolds(t, 1)
		s3.Stop()
		return s3, agent, c, task.ID
	}
	t.Run("shorter than the retries", func(t *testing.T) {
		onlyFull(t) // MinIO must be back within the retries, so the outcome depends on timing
		s3, agent, c, id := stopInMidTurn(t, "AWS_MAX_ATTEMPTS=40")
		agent.release()
		s3.Start()
		wantGoesOn(c, "s", "3")
		c.want(id, a2a.TaskStateCompleted)
		if agent.holds.Load() != 1 || agent.fetches.Load() != 1 {
			t.Errorf("hold ran %d times and fetch %d, want each once", agent.holds.Load(), agent.fetches.Load())
		}
	})
	t.Run("longer than the retries", func(t *testing.T) {
		s3, agent, c, id := stopInMidTurn(t, "AWS_MAX_ATTEMPTS=2")
		_, err := follow(c.subscribe(t.Context(), id), func(*a2a.Task) { agent.release() })
		rig.ErrorContains(t, err, "saving the session", "connection refused")
		agent.release()
		_, err = c.send(message("s", "call fetch 1"))
		rig.ErrorContains(t, err, "connection refused")
		s3.Start()
		wantState(t, rig.Value(c.settled(id)), a2a.TaskStateCompleted)
		wantGoesOn(c, "s", "3")
		if agent.holds.Load() != 1 || agent.fetches.Load() != 1 {
			t.Errorf("hold ran %d times and fetch %d, want each once", agent.holds.Load(), agent.fetches.Load())
		}
	})
}

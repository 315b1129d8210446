package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/prompttest"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/manifest"
)

// keepWatching runs the tests after every change until ctx ends. A broken file is reported, and waited out.
func (t *tester) keepWatching(ctx context.Context) error {
	const interval = 200 * time.Millisecond
	for first := true; ; first = false {
		before := t.fileStates()
		set, err := t.run(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case set == nil && first:
			return err
		case err != nil && !errors.Is(err, exitFailed):
			fmt.Fprintln(os.Stderr, "bridle:", console.Text(err.Error()))
		}
		fmt.Fprintln(os.Stderr, "Watching for changes. Ctrl-C ends this.")
		for changed := false; !changed; {
			if retry.Sleep(ctx, interval) != nil {
				return nil
			}
			changed = !slices.Equal(before, t.fileStates())
			if set != nil {
				changed = changed || set.Changed()
			} else if _, err := t.source.load(manifest.Lenient); err == nil {
				changed = true
			}
		}
		fmt.Fprintln(os.Stderr)
	}
}

// fileStates changes when a test file or its recording does.
func (t *tester) fileStates() (fileStates []string) {
	files, _ := prompttest.Find(t.paths) // the run reports it
	for _, file := range files {
		for _, path := range []string{file, prompttest.RecordingPath(file)} {
			if info, err := os.Stat(path); err == nil {
				fileStates = append(fileStates, fmt.Sprint(path, info.Size(), info.ModTime()))
			}
		}
	}
	return fileStates
}

// A statusLine counts runs on a terminal, below the results so far.
type statusLine struct {
	on, shown bool
	began     time.Time
}

func (s *statusLine) show(p prompttest.Progress) {
	s.shown = s.on
	if s.on {
		fmt.Fprintf(os.Stderr, "%d of %d runs done, %d failed, %s", p.Done, p.Total, p.Failed, console.Elapsed(time.Since(s.began)))
	}
}

func (s *statusLine) clear() {
	if s.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	s.shown = false
}

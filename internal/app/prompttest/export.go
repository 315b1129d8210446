package prompttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// ExportOptions configures Export. A nil *ExportOptions gives the defaults.
type ExportOptions struct {
	// Name is the test's name. Empty means the start of the first message.
	Name string
	// Env supplies the values of the revision's secrets, so that they are redacted wherever the session holds them.
	Env revision.Env
	// Current is the revision that the test will run on. Nil means the session's latest.
	Current *revision.Revision
}

// Exported is the content of a test file and of its recording.
type Exported struct {
	Test, Recording []byte
	// Remarks says where turns ran with other prompts, tools or models than the current revision has.
	Remarks []string
}

// Export turns a stored session into a test that expects the path that the session took. It only reads the store.
func Export(ctx context.Context, rt *runtime.Runtime, session *runtime.Session, opts *ExportOptions) (*Exported, error) {
	opts = cmp.Or(opts, &ExportOptions{})
	entries, err := recordable(ctx, session)
	if err != nil {
		return nil, err
	}
	turns := transcript.Turns(entries)
	if len(turns) == 0 {
		return nil, errors.New("the session has no turns")
	}
	revisions, current, err := revisionsOf(ctx, rt, entries)
	if err != nil {
		return nil, err
	}
	current = cmp.Or(opts.Current, current)
	c := &capture{scrub: newScrubber(opts.Env, append(slices.Collect(maps.Values(revisions)), current)...), real: cameFromTool}
	recorded, agents := c.test(turns), &storedAgents{capture: c}
	agents.split(entries, revisions)
	if err := agents.read(ctx, rt, session); err != nil {
		return nil, err
	}
	agents.record(recorded)

	test := exportedTest{Agent: text(entries[0].Opened.Agent), Name: text(strings.Join(strings.Fields(opts.Name), " "))}
	if words := strings.Fields(string(recorded.Turns[0].User)); test.Name == "" {
		test.Name = text(cmp.Or(strings.TrimSpace(fmt.Sprintf("%.60s", strings.Join(words, " "))), "session"))
	}
	for _, turn := range turns {
		test.Turns = append(test.Turns, c.exportTurn(turn))
	}
	exported := &Exported{Remarks: agents.remarks(ctx, recorded, current, opts.Env)}
	exported.Test, err = encodeYAML(exportHeader, test)
	if err != nil {
		return nil, err
	}
	exported.Recording, err = encodeRecording(map[text]*recordedTest{test.Name: recorded})
	return exported, err
}

// revisionsOf returns the revisions that entries name, by digest, and the last of them.
func revisionsOf(ctx context.Context, rt *runtime.Runtime, entries []*transcript.Entry) (all map[string]*revision.Revision, last *revision.Revision, err error) {
	all = map[string]*revision.Revision{}
	for _, entry := range entries {
		digest := entry.Revision()
		if digest != "" && all[digest] == nil {
			all[digest], err = rt.Revision(ctx, digest)
			if err != nil {
				return nil, nil, err
			}
		}
		last = cmp.Or(all[digest], last)
	}
	return all, last, nil
}

const exportHeader = "# Exported from a session. It expects the path that the session took; add contains or rubric for the answers.\n"

// Save writes the test to a file, and the recording to RecordingPath of it.
// Without overwrite, the error is fs.ErrExist if either is there, and nothing is written.
func (e *Exported) Save(file string, overwrite bool) error {
	if strings.HasSuffix(file, recordingSuffix) {
		return fmt.Errorf("%s is the name of a recording; name the test NAME%s", file, testSuffix)
	}
	for _, path := range []string{file, RecordingPath(file)} {
		if _, err := os.Lstat(path); err == nil && !overwrite {
			return fmt.Errorf("%s: %w", path, fs.ErrExist)
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err := replaceFile(RecordingPath(file), e.Recording); err != nil {
		return err
	}
	return replaceFile(file, e.Test)
}

const testSuffix = ".test.yaml"

// cameFromTool tells a tool's result from the runtime's word that the call was not run.
func cameFromTool(result *transcript.Result) bool {
	return result.Status == transcript.StatusOK ||
		result.Status != transcript.StatusDenied && !strings.HasPrefix(transcript.Join(result.Parts), "The call was not run: ")
}

// recordable returns a session's entries, and stops reading once they cannot fit a recording.
func recordable(ctx context.Context, session *runtime.Session) (entries []*transcript.Entry, _ error) {
	size := 0
	for entry, err := range session.Transcript(ctx) {
		switch {
		case err != nil:
			return nil, err
		case entry.Started != nil:
			size += transcript.Size(entry.Started.Parts)
		case entry.Result != nil:
			size += transcript.Size(entry.Result.Parts)
		}
		if size > maxRecordingBytes {
			return nil, fmt.Errorf(`%w; "bridle session fork --at" makes a session of the first turns`, errRecordingSize)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

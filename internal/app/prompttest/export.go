package prompttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// ExportOptions configures Export. A nil *ExportOptions gives the defaults.
type ExportOptions struct {
	// Name is the test's name. Empty means the start of the first message.
	Name string
	// Env supplies the values of the revision's secrets, so that they are redacted wherever the session holds them.
	Env revision.Env
}

// Exported is the content of a test file and of its recording.
type Exported struct {
	Test, Recording []byte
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
	var revisions []*revision.Revision
	for _, entry := range entries {
		if entry.Opened != nil || entry.Revised != nil {
			rev, err := rt.Revision(ctx, entry.Revision())
			if err != nil {
				return nil, err
			}
			revisions = append(revisions, rev)
		}
	}
	c := &capture{scrub: newScrubber(opts.Env, revisions...), real: cameFromTool}
	recorded := c.test(turns)
	recorded.agents, err = c.storedAgents(ctx, rt, entries, revisions)
	if err != nil {
		return nil, err
	}

	test := exportedTest{Agent: text(entries[0].Opened.Agent), Name: text(strings.Join(strings.Fields(opts.Name), " "))}
	if words := strings.Fields(string(recorded.Turns[0].User)); test.Name == "" {
		test.Name = text(cmp.Or(strings.TrimSpace(fmt.Sprintf("%.60s", strings.Join(words, " "))), "session"))
	}
	for _, turn := range turns {
		test.Turns = append(test.Turns, c.exportTurn(turn))
	}
	exported := &Exported{}
	exported.Test, err = encodeYAML(exportHeader, test)
	if err != nil {
		return nil, err
	}
	exported.Recording, err = encodeRecording(map[text]*recordedTest{test.Name: recorded})
	return exported, err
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

// storedAgents returns each agent that replied, with the prompt of its last reply and all the tools that its revision saw.
func (c *capture) storedAgents(ctx context.Context, rt *runtime.Runtime, entries []*transcript.Entry, revisions []*revision.Revision) (agents []*recordedAgent, _ error) {
	type seen struct {
		rev    *revision.Revision
		offers []string
		ran    []string
	}
	var rev *revision.Revision
	var members []*member
	pathOf, asked, byPath := map[string]string{}, map[string]bool{}, map[string]*seen{}
	for _, entry := range entries {
		path := cmp.Or(entry.Agent, pathOf[entry.Scope])
		switch s := byPath[path]; {
		case entry.Opened != nil || entry.Revised != nil:
			rev, revisions = revisions[0], revisions[1:]
			members = membersOf(rev.Config, rev.Name, revision.AsTool)
		case entry.Delegated != nil:
			pathOf[entry.Scope] = entry.Delegated.Agent
		case entry.Asked != nil:
			for _, request := range slices.Concat(entry.Asked.Requests, entry.Asked.Held) {
				asked[request.Paused()] = true
			}
		case entry.Result != nil && s != nil && !asked[entry.Result.CallID] && cameFromTool(entry.Result):
			s.ran = append(s.ran, entry.Result.Name)
		case entry.Reply != nil:
			// A fork's early turns may have had a subagent that its revision lacks.
			if memberAt(members, path) != nil {
				if s == nil || s.rev != rev {
					s = &seen{rev: rev}
				}
				byPath[path] = s
				if !slices.Contains(s.offers, entry.Reply.Offer) {
					s.offers = append(s.offers, entry.Reply.Offer)
				}
			}
		}
	}
	for path, s := range byPath {
		var specs []*transcript.ToolSpec
		for _, digest := range slices.Backward(s.offers) {
			offer, err := rt.Offer(ctx, digest)
			if err != nil {
				return nil, err
			}
			for _, spec := range offer {
				if !slices.ContainsFunc(specs, func(have *transcript.ToolSpec) bool { return have.Name == spec.Name }) {
					specs = append(specs, spec)
				}
			}
		}
		// What the agent was offered shows how the session's process took a binding without a mode.
		mode := revision.AsTool
		if slices.ContainsFunc(specs, func(spec *transcript.ToolSpec) bool { return spec.Name == toolbridge.TransferTool }) {
			mode = revision.Transfer
		}
		a := memberAt(membersOf(s.rev.Config, s.rev.Name, mode), path)
		agents = append(agents, c.agent(a, specs, func(name string) bool { return slices.Contains(s.ran, name) }))
	}
	slices.SortFunc(agents, func(a, b *recordedAgent) int { return strings.Compare(a.Path, b.Path) })
	return agents, nil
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

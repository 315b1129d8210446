package prompttest

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const recordAgain = "record it again with --record-model, which runs no tool, or with --record"

// compareAgent notes how a request differs from what the recorded model was told.
func (x *execution) compareAgent(request *model.Request) {
	recorded, name := agentAt(x.recorded().agents, request.Agent), x.nameOf(request.Agent)
	if recorded == nil {
		return
	}
	if !x.scrub.same(recorded.Prompt, request.System) {
		line, was, is := firstChange(string(recorded.Prompt), string(x.scrub.text(request.System)))
		x.stale("the prompt of %s has changed since the recording: line %d was %q and is %q", name, line, was, is)
	}
	if !x.sameJSON(recorded.Output, request.Output) {
		x.stale("the output schema of %s has changed since the recording", name)
	}
	specs := x.specs(x.member(request.Agent)) // the request lacks those that the model searches for
	var changes []string
	for _, tool := range recorded.Tools {
		switch i := slices.IndexFunc(specs, func(spec *transcript.ToolSpec) bool { return spec.Name == tool.Name }); {
		case i < 0:
			changes = append(changes, tool.Name+" is gone")
		case !x.scrub.same(text(authorsPart(tool.Name, string(tool.Description))), authorsPart(tool.Name, specs[i].Description)):
			changes = append(changes, tool.Name+" has another description")
		case tool.Schema != "" && !x.sameJSON(tool.Schema, specs[i].Schema):
			changes = append(changes, tool.Name+" has another schema")
		}
	}
	for _, spec := range specs {
		if spec.Name != askUser && !slices.ContainsFunc(recorded.Tools, func(t recordedTool) bool { return t.Name == spec.Name }) {
			changes = append(changes, spec.Name+" is new")
		}
	}
	if changes != nil {
		x.stale("the tools of %s have changed since the recording: %s", name, strings.Join(changes, ", "))
	}
}

// authorsPart leaves Bridle's own words out of a tool's description. In the transfer tool's, the agents follow them.
func authorsPart(tool, description string) string {
	if tool == toolbridge.TransferTool {
		_, description, _ = strings.Cut(description, "\n")
	}
	return description
}

func (x *execution) sameJSON(recorded text, now transcript.JSON) bool {
	return string(compact(recorded)) == string(now) || matches(decodeValue([]byte(recorded)), decodeValue([]byte(x.scrub.text(string(now)))), false)
}

// firstChange returns the first line that differs, from shortly before where it does.
func firstChange(before, after string) (line int, was, is string) {
	old, edited := strings.Split(before, "\n"), strings.Split(after, "\n")
	for line < len(old) && line < len(edited) && old[line] == edited[line] {
		line++
	}
	a, b := []rune(append(old, "")[line]), []rune(append(edited, "")[line])
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	const lead, shown = 30, 90
	from := max(0, same-lead)
	return line + 1, string(a[from:min(len(a), from+shown)]), string(b[from:min(len(b), from+shown)])
}

// compareResults notes the calls for which the recorded model read something else.
func (x *execution) compareResults(calls []*call) {
	for _, c := range calls {
		recorded := x.replay.played(c.ID)
		if recorded == nil || recorded.Status == "" || c.result == nil {
			continue
		}
		was := recorded.result()
		// Why a call did not run is told in Bridle's own words, which a release may change.
		ownWords := recorded.Made && !x.prepared[c.ID] && was.Status != transcript.StatusOK && was.Status != transcript.StatusDenied
		if was.Status != c.result.Status || !ownWords && !x.scrub.same(text(transcript.Join(was.Parts)), transcript.Join(c.result.Parts)) {
			x.stale("the result of %s has changed since the recording", c.label())
		}
	}
}

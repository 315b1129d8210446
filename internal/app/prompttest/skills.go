package prompttest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/skills"
)

// localSkills is an agent's skills that lie in folders. They are edited like its prompt, so every mode reads them anew.
type localSkills struct {
	skills []revision.Skill
	// all means that the agent has no others, which only a recording could list.
	all   bool
	tools []*toolbridge.Tool
}

func readLocalSkills(ctx context.Context, agent *revision.Agent) (localSkills, error) {
	var l localSkills
	l.skills, l.all = skills.Local(agent)
	if len(l.skills) == 0 {
		return l, nil
	}
	offer := skills.New("", nil).Source(&revision.Agent{Plugins: &revision.Plugins{Skills: l.skills}}).Offer(ctx, &toolbridge.Turn{})
	if offer.Warnings != nil {
		return localSkills{}, errors.New(strings.Join(offer.Warnings, "\n"))
	}
	l.tools = offer.Tools
	return l, nil
}

// update returns recorded tools with the skills as they are now. It keeps what differs only in Bridle's own words.
func (l localSkills) update(recorded []recordedTool) []recordedTool {
	if !l.all {
		return recorded
	}
	tools := slices.Clone(recorded)
	for _, tool := range l.tools {
		now := recordedTool{Name: tool.Spec.Name, From: fromBuiltin, Description: text(tool.Spec.Description), Schema: text(tool.Spec.Schema)}
		switch i := slices.IndexFunc(tools, func(t recordedTool) bool { return t.Name == now.Name && t.From == fromBuiltin }); {
		case i < 0:
			tools = append(tools, now)
		case skillList(tools[i].Schema) != skillList(now.Schema):
			tools[i] = now
		}
	}
	return tools
}

// skillList returns the names and descriptions that the schema of load_skill holds.
func skillList(schema text) string {
	_, list, _ := strings.Cut(gjson.Get(string(schema), "properties.name.description").Str, "\n")
	return list
}

// reader returns the tool that answers a call from the folders, or nil.
func (l localSkills) reader(c transcript.Call) *toolbridge.Tool {
	name := cmp.Or(stringArgument(c, "name"), stringArgument(c, "skill_name"))
	if l.all || slices.ContainsFunc(l.skills, func(skill revision.Skill) bool { return skill.Name == name }) {
		return toolNamed(l.tools, c.Name)
	}
	return nil
}

// editedSince reports whether the folders give a recorded call another result now.
func (l localSkills) editedSince(ctx context.Context, recorded *recordedCall, scrub scrubber) bool {
	tool := l.reader(transcript.Call{Name: string(recorded.Name), Arguments: string(recorded.Args)})
	if tool == nil || recorded.Status != transcript.StatusOK {
		return false
	}
	now := tool.Run(ctx, &toolbridge.Call{Turn: &toolbridge.Turn{}, Arguments: compact(recorded.Args)})
	return !scrub.same(recorded.Result, transcript.Join(now.Result.Parts))
}

package playground

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/bridle/bridle/runtime/revision"
)

// A change is the lines of a unified diff of one agent's prompt or settings.
type change struct {
	Title string   `json:"title"`
	Lines []string `json:"lines"`
}

// changes says what differs between two stored revisions.
func (s *Server) changes(r *http.Request) ([]change, error) {
	from, fromErr := s.rt.Revision(r.Context(), r.URL.Query().Get("from"))
	to, toErr := s.rt.Revision(r.Context(), r.URL.Query().Get("to"))
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	before, after := texts(from.Config, ""), texts(to.Config, "")
	either := maps.Clone(before)
	maps.Copy(either, after)
	var changes []change
	for _, title := range slices.Sorted(maps.Keys(either)) {
		if _, hunks, differ := strings.Cut(string(diff.Diff("before", before[title], "after", after[title])), "+++ after\n"); differ {
			changes = append(changes, change{title, strings.Split(strings.TrimSuffix(hunks, "\n"), "\n")})
		}
	}
	return changes, nil
}

// texts returns the prompts and settings of an agent and its subagents, by title.
func texts(agent *revision.Agent, name string) map[string][]byte {
	settings := *agent
	settings.Instruction, settings.SubAgents = "", nil
	owner := cmp.Or(name, "the agent")
	all := map[string][]byte{"prompt of " + owner: []byte(agent.Instruction + "\n"), "settings of " + owner: []byte(indentedJSON(&settings) + "\n")}
	for _, child := range agent.SubAgents {
		maps.Copy(all, texts(child, path.Join(name, child.Name)))
	}
	return all
}

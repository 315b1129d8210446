package prompttest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/skills"
)

// sources names what gives an agent tools that its manifests do not spell out, and only a real run can list.
func (a *member) sources() (names []string) {
	for _, b := range a.servers {
		if len(b.allowed) == 0 {
			names = append(names, "all tools of MCP server "+b.name)
		}
	}
	if a.config.Memory != nil {
		names = append(names, "memory")
	}
	if _, all := skills.Local(a.config); !all {
		names = append(names, "the skills or plugins of version "+packagesDigest(a.config.Plugins))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// packagesDigest leaves out logins and local paths, which differ from machine to machine.
func packagesDigest(plugins *revision.Plugins) string {
	plugins = cmp.Or(plugins, &revision.Plugins{})
	sum := sha256.New()
	add := func(source revision.Source, names ...string) {
		source.Login, source.Directory = nil, ""
		_ = json.NewEncoder(sum).Encode([]any{source, names}) // it has only strings
	}
	for _, skill := range plugins.Skills {
		add(skill.Source, skill.Name)
	}
	for _, plugin := range plugins.Plugins {
		add(plugin.Source, plugin.Skills...)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:4])
}

// gained returns the agent's sources that it did not have when it was recorded.
func (a *member) gained(recorded *recordedAgent) []string {
	if recorded.Model == "" { // the first release did not keep them
		return nil
	}
	return slices.DeleteFunc(a.sources(), func(name string) bool { return slices.Contains(recorded.Sources, name) })
}

// unlistedSources returns the agent's sources whose tools the model does not get in the test.
func (p *plan) unlistedSources(a *member) []string {
	if p.listed != nil {
		return nil
	}
	known := agentAt(p.known, a.path)
	if known == nil {
		return a.sources()
	}
	gained := a.gained(known)
	return slices.DeleteFunc(a.sources(), func(name string) bool {
		return !slices.Contains(gained, name) && !slices.Contains(known.Unlisted, name)
	})
}

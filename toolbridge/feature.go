package toolbridge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/revision"
)

// A Feature is something that an agent's config can ask for, and only a Source can give.
type Feature string

// The features. Packages skills, memory and workspace have sources for all but share tools.
const (
	FeatureSkills     Feature = "skills"
	FeaturePlugins    Feature = "plugins"
	FeatureMemory     Feature = "memory"
	FeatureShareTools Feature = "share tools"
	FeatureWorkspace  Feature = "a workspace"
)

// A Provider is a Source that answers for features. An agent is refused if it asks for one that has no Provider.
type Provider interface {
	Source
	Provides() []Feature
}

// A Checker is a Toolbox that can tell whether it has all that its agent asks for. The runtime refuses one that has not.
type Checker interface{ Check() error }

func (t *toolbox) Check() error {
	if t.unmet == "" {
		return nil
	}
	return fmt.Errorf("it asks for %s, which nothing here provides: use package runtime/host, or add a toolbridge.Provider of that to Options.Sources", t.unmet)
}

// unmetFeature returns the first feature that the agent asks for and no source provides, or "".
func unmetFeature(agent *revision.Agent, sources []Source) Feature {
	var provided []Feature
	for _, source := range sources {
		if provider, ok := source.(Provider); ok {
			provided = append(provided, provider.Provides()...)
		}
	}
	plugins := cmp.Or(agent.Plugins, &revision.Plugins{})
	for _, need := range []struct {
		feature Feature
		asked   bool
	}{
		{FeatureSkills, agent.SkillsDir != "" || len(plugins.Skills) > 0},
		{FeaturePlugins, len(plugins.Plugins) > 0},
		{FeatureMemory, agent.Memory != nil},
		{FeatureShareTools, agent.ShareTools},
		{FeatureWorkspace, agent.BuiltinTools.Workspace},
	} {
		if need.asked && !slices.Contains(provided, need.feature) {
			return need.feature
		}
	}
	return ""
}

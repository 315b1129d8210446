package check

import (
	"context"
	"path/filepath"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/skills"
)

// checkSkills reads the skills that lie in folders. It fetches none.
func (i *inspection) checkSkills(ctx context.Context) {
	if i.Revision == nil {
		return
	}
	library := skills.New("", nil)
	for agent := range i.Revision.Config.All() {
		local, _ := skills.Local(agent)
		for _, skill := range local {
			if err := library.Prefetch(ctx, &revision.Agent{Plugins: &revision.Plugins{Skills: []revision.Skill{skill}}}); err != nil {
				at := diag.Position{File: filepath.Join(skill.Source.Directory, skill.Source.Path)}
				i.Findings[manifest.ResolvedRefs] = append(i.Findings[manifest.ResolvedRefs], at.Finding(diag.Error, "%v", err))
			}
		}
	}
}

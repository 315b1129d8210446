package check

import (
	"slices"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

// checkModels warns of what a model's name foretells.
func (i *inspection) checkModels() {
	if i.Revision == nil {
		return
	}
	var warnings []string
	for _, m := range i.Revision.Config.Models() {
		warnings = append(warnings, providers.Foresee(m)...)
		// At a gateway, a name can stand for any model.
		if date := modelnames.Shutdown(m.Model); date != "" && m.Type == revision.OpenAI && m.BaseURL == "" {
			warnings = append(warnings, "OpenAI's shutdown date for "+m.Model+" is "+date+"; choose another model, such as "+modelnames.OpenAI)
		}
	}
	slices.Sort(warnings)
	for _, warning := range slices.Compact(warnings) {
		i.incompatible(i.Position.Finding(diag.Warning, "Agent %s: %s", i.ID(), warning))
	}
}

package prompttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

func modelName(m *revision.Model) text { return text(string(m.Type) + "/" + m.Model) }

// snapshotSuffix is what servers add to the name that they were asked for, as in MODEL-2024-08-06.
var snapshotSuffix = textx.Regexp(`^(|-\d{4}(-?\d\d-?\d\d)?|:latest)$`)

// isModel reports whether a name, as a recording or a server gives it, is that of a model.
func isModel(name text, m *revision.Model) bool {
	suffix, found := strings.CutPrefix(string(name), m.Model)
	return name == modelName(m) || found && snapshotSuffix().MatchString(suffix)
}

// modelSettings returns what shapes a model's replies beside its name, as JSON. It is empty for the defaults.
func modelSettings(m *revision.Model) string {
	encoded, _ := json.Marshal(revision.Model{ // the revision has encoded them before
		Deployment: m.Deployment, Temperature: m.Temperature, TopP: m.TopP, TopK: m.TopK, Seed: m.Seed,
		FrequencyPenalty: m.FrequencyPenalty, PresencePenalty: m.PresencePenalty, ReasoningEffort: m.ReasoningEffort,
		MaxTokens: cmp.Or(m.MaxTokens, m.MaxCompletionTokens, m.MaxOutputTokens), Options: m.Options, AdditionalFields: m.AdditionalFields,
	})
	_, settings, found := strings.Cut(string(encoded), `"model":"",`) // the type and the name come first
	return unless(!found, "{%s", settings)
}

// untested returns the remark for an agent whose model is not the one that replied, or "".
func (s *swarm) untested(replied *recordedAgent, m *revision.Model) string {
	switch settings := modelSettings(m); {
	case replied.Model == "":
	case m.BaseURL == manifest.AbsentURL:
		return fmt.Sprintf("a model that the manifests lack is untested: the replies come from %s", replied.Model)
	case !isModel(replied.Model, m):
		return fmt.Sprintf("%s is untested: the replies come from %s", modelName(m), replied.Model)
	case replied.Model == modelName(m) && !s.scrub.same(replied.Settings, settings):
		const defaults = "its defaults"
		return fmt.Sprintf("%s is untested with %s: the replies come from it with %s", replied.Model, cmp.Or(s.scrub.text(settings), defaults), cmp.Or(replied.Settings, defaults))
	}
	return ""
}

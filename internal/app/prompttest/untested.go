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

// model returns what a recording keeps of a model, which may be nil.
func (s scrubber) model(m *revision.Model) recordedModel {
	if m == nil {
		return recordedModel{}
	}
	return recordedModel{modelName(m), s.text(modelSettings(m))}
}

// A duty is what a model is asked for, in the words of a remark.
type duty struct{ as, source string }

var (
	replying    = duty{"", "the replies come from"}
	summarizing = duty{" as the summariser", "the recording has"}
	judging     = duty{" as the judge", "the verdicts come from"}
)

// untestedModels returns a remark for each model of an agent that is not the recorded one.
func (s *swarm) untestedModels(recorded *recordedAgent, a *member) []string {
	remarks := s.untested(replying, recorded.recordedModel, a.config.Model)
	if recorded.Summarizer.Model == "" && a.summarizer == nil {
		return remarks
	}
	was, is := cmp.Or(recorded.Summarizer, recorded.recordedModel), cmp.Or(a.summarizer, a.config.Model)
	return append(remarks, s.untested(summarizing, was, is)...)
}

// untested returns the remark, if any, for a model that is not the one that was recorded on a duty.
func (s *swarm) untested(d duty, was recordedModel, m *revision.Model) []string {
	switch settings := modelSettings(m); {
	case was.Model == "":
	case m.BaseURL == manifest.AbsentURL:
		return []string{fmt.Sprintf("a model that the manifests lack is untested%s: %s %s", d.as, d.source, was.Model)}
	case !isModel(was.Model, m):
		return []string{fmt.Sprintf("%s is untested%s: %s %s", modelName(m), d.as, d.source, was.Model)}
	case was.Model == modelName(m) && !s.scrub.same(was.Settings, settings):
		const defaults = "its defaults"
		return []string{fmt.Sprintf("%s is untested%s with %s: %s it with %s", was.Model, d.as, cmp.Or(s.scrub.text(settings), defaults), d.source, cmp.Or(was.Settings, defaults))}
	}
	return nil
}

package redact

import (
	"maps"
	"slices"
	"unicode"

	"github.com/bridle/bridle/runtime/transcript"
)

// ForMessages returns a Redactor for what people write. It leaves the values that may be a word or a name, since a
// Secret can also hold a user such as "postgres", and a local server's key may be "not-needed".
func (r Redactor) ForMessages() Redactor {
	r.distinctOnly = true
	return r
}

// WithSettings returns a Redactor that leaves these values in messages, as they are addresses and names.
func (r Redactor) WithSettings(values ...string) Redactor {
	settings := map[string]bool{}
	maps.Copy(settings, r.settings)
	for _, value := range values {
		settings[value] = true
	}
	r.settings = settings
	return r
}

// isDistinct reports whether a value is long, or changes between digits, small letters and capitals more often than a name.
func isDistinct(value string) bool {
	const long, fewestChanges = 16, 3
	if len(value) >= long {
		return true
	}
	changes, previous := 0, '-'
	for _, r := range value {
		if unicode.IsDigit(previous) && unicode.IsLetter(r) || unicode.IsLetter(previous) && unicode.IsDigit(r) || unicode.IsLower(previous) && unicode.IsUpper(r) {
			changes++
		}
		previous = r
	}
	return changes >= fewestChanges
}

// Decisions returns a redacted copy of decisions.
func (r Redactor) Decisions(decisions []transcript.Decision) []transcript.Decision {
	decisions = slices.Clone(decisions)
	for i := range decisions {
		decision := &decisions[i]
		decision.Reason, decision.Answers = r.Text(decision.Reason), slices.Clone(decision.Answers)
		for j, answers := range decision.Answers {
			decision.Answers[j] = slices.Clone(answers)
			for k, answer := range answers {
				decision.Answers[j][k] = r.Text(answer)
			}
		}
	}
	return decisions
}

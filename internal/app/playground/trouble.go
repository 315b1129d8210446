package playground

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/transcript"
)

const troubleRunes = 600

// warningsOf returns, once each, the warnings that a turn has stored and those that it has not stored yet.
func warningsOf(turn *transcript.Turn, seen sighting) (warnings []string) {
	add := func(more []string) {
		for _, warning := range more {
			warning = fmt.Sprintf("%.*s", troubleRunes, warning)
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	for _, entry := range turn.Entries {
		add(entry.Warnings)
	}
	add(seen.warnings)
	return warnings
}

// failedCalls says how each call failed. A model can answer as if none had.
func failedCalls(turn *transcript.Turn) (failures []string) {
	for _, entry := range turn.Entries {
		if result := entry.Result; result != nil && (result.Status == transcript.StatusError || result.Status == transcript.StatusInterrupted) {
			failures = append(failures, fmt.Sprintf("%s: %.*s", result.Name, troubleRunes, transcript.Join(result.Parts)))
		}
	}
	return failures
}

// remarksOn says how a turn has moved between processes.
func remarksOn(turn *transcript.Turn) (remarks []string) {
	for _, entry := range turn.Entries {
		if runner := entry.Resumed(); runner != nil {
			remarks = append(remarks, fmt.Sprintf("Resumed by process %d on %s, after the one before it had stopped.", runner.PID, runner.Host))
		}
	}
	if turn.Handover() != nil {
		remarks = append(remarks, "Its process has stopped, and has left the turn to the next.")
	}
	return remarks
}

// Package modelnames is the one place that names hosted models, and that reads a model's generation from its name.
// The names and dates are those of the makers' TypeScript SDKs: openai 7.83, @anthropic-ai/sdk 1.25 and @google/genai 3.12.
package modelnames

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/textx"
)

// Models that are in service, for help, docs, examples and defaults.
const (
	OpenAI = "gpt-6.2-sol"
	// OpenAISmall is the default where a manifest names none. It takes tools on chat completions, which every gateway serves.
	OpenAISmall = "gpt-5.4-mini"
	Claude      = "claude-sonnet-5-6"
	Gemini      = "gemini-3.8-flash"
)

var shutdowns = map[string][]string{
	"2026-10-23": {"gpt-4.1-nano", "o4-mini", "o3-mini", "o1", "gpt-4-turbo", "gpt-4", "gpt-3.5-turbo"},
	"2026-12-11": {"gpt-5", "gpt-5-mini", "gpt-5-nano", "o3"},
	"2027-01-14": {"gpt-4.1", "gpt-4.1-mini", "gpt-4o", "gpt-4o-mini"},
	"2027-04-01": {"gpt-5.1", "gpt-5.4-nano"},
}

// Shutdown returns the date that OpenAI has announced for the end of a model, or "".
func Shutdown(name string) string {
	for date, names := range shutdowns {
		if slices.Contains(names, name) {
			return date
		}
	}
	return ""
}

// A Version is a model's generation. The zero value is that of a name from another family.
type Version struct{ Major, Minor int }

// AtLeast reports whether v is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

var (
	gptName    = textx.Regexp(`(?:^|[/.])gpt-(\d)(?:\.(\d+))?(?:$|[-o])`)
	claudeName = textx.Regexp(`claude-(?:[a-z]+-)?(\d)(?:[-.](\d))?(?:$|\D)`)
)

// GPTVersion reads names such as "gpt-5.6-sol" and "openai/gpt-6-astra".
func GPTVersion(name string) Version { return version(gptName(), name) }

// ClaudeVersion reads names such as "claude-opus-4-7" and "us.anthropic.claude-3-5-haiku-20241022-v1:0".
func ClaudeVersion(name string) Version { return version(claudeName(), name) }

func version(pattern *regexp.Regexp, name string) (v Version) {
	if match := pattern.FindStringSubmatch(strings.ToLower(name)); match != nil {
		v.Major, _ = strconv.Atoi(match[1])
		v.Minor, _ = strconv.Atoi(match[2])
	}
	return v
}

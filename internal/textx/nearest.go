package textx

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Longer text is no name, and comparing it would take quadratic time.
const maxNameLength = 256

// Nearest returns the closest candidate that name is a misspelling of, or "". A candidate with another word in it
// is none: a model follows a hint, and delete_pod is only a few letters from describe_pod.
func Nearest(name string, candidates []string) string {
	if len(name) > maxNameLength {
		return ""
	}
	typed, best, bestDistance := words(name), "", 0
	for _, candidate := range candidates {
		if len(candidate) > maxNameLength || !sameWords(typed, words(candidate)) {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if best == "" || distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Hint returns ` (did you mean "x"?)` to put after a message, or "" when no candidate is close.
func Hint(name string, candidates []string) string {
	if best := Nearest(name, candidates); best != "" {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	return ""
}

// Resembles reports whether name may have been meant as known, or holds one of the stems, which are in small
// letters. It is looser than Name, for the cases in which overlooking a slip does more harm than suspecting one.
func Resembles(name, known string, stems ...string) bool {
	if len(name) > maxNameLength {
		return false
	}
	name, known = strings.Join(words(name), ""), strings.Join(words(known), "")
	return isTypo(name, known) || levenshtein.ComputeDistance(name, known) <= len(known)/4 ||
		slices.ContainsFunc(stems, func(stem string) bool { return stem != "" && strings.Contains(name, stem) })
}

// words splits snake_case, kebab-case and camelCase, into small letters.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func sameWords(typed, known []string) bool {
	if len(typed) == len(known) {
		return slices.EqualFunc(typed, known, isTypo)
	}
	// A prefix such as k8s_ was left out or added. Only a name that reads is sure to keep its action without it.
	short, long := typed, known
	if len(short) > len(long) {
		short, long = long, short
	}
	reads := len(short) > 1 && slices.Contains([]string{"get", "list", "describe", "read", "search", "find", "show"}, short[0])
	if reads && slices.EqualFunc(short, long[len(long)-len(short):], isTypo) {
		return true
	}
	return oneSlip(strings.Join(typed, ""), strings.Join(known, ""))
}

// isTypo allows a word one slip, and a long one two.
func isTypo(a, b string) bool {
	return oneSlip(a, b) || min(len(a), len(b)) >= 8 && a[:3] == b[:3] && levenshtein.ComputeDistance(a, b) <= 2
}

// oneSlip allows two neighbours to be swapped, or one letter to be wrong, missing or extra. A wrong first letter
// makes another word, as in get and set.
func oneSlip(a, b string) bool {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	swapped := len(a) == len(b) && i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
	return swapped || a == b || i > 0 && levenshtein.ComputeDistance(a, b) <= 1
}

package redact

import (
	"iter"
	"slices"
)

// manyPatterns is where one pass with an index becomes quicker than a search for each pattern.
const manyPatterns = 100

// A pattern is one spelling of a rule's value.
type pattern struct {
	rule   Rule
	text   string
	base64 bool
}

// A set is patterns that were added together. Redactors share it, so it never changes.
type set struct {
	all   []pattern
	known map[pattern]bool
	// A large set keeps its patterns by their first minLength bytes. The rest are searched for one by one.
	byPrefix map[string][]pattern
	rest     []pattern
}

func newSet(patterns []pattern) *set {
	s := &set{all: patterns, known: make(map[pattern]bool, len(patterns)), byPrefix: map[string][]pattern{}}
	for _, p := range patterns {
		switch {
		case s.known[p]:
		case len(patterns) < manyPatterns || len(p.text) < minLength:
			s.rest = append(s.rest, p)
		default:
			s.byPrefix[p.text[:minLength]] = append(s.byPrefix[p.text[:minLength]], p)
		}
		s.known[p] = true
	}
	return s
}

// indexed returns the patterns of the index whose prefix is in text.
func (s *set) indexed(text string) (found []pattern) {
	if len(s.byPrefix) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for end := minLength; end <= len(text); end++ {
		prefix := text[end-minLength : end]
		if patterns := s.byPrefix[prefix]; patterns != nil && !seen[prefix] {
			seen[prefix] = true
			found = append(found, patterns...)
		}
	}
	return found
}

// candidates yields the patterns that may be in text.
func (r Redactor) candidates(text string) iter.Seq[pattern] {
	return func(yield func(pattern) bool) {
		for _, s := range r.sets {
			for _, p := range append(slices.Clip(s.rest), s.indexed(text)...) {
				if r.distinctOnly && (r.settings[p.rule.Value] || !isDistinct(p.rule.Value)) {
					continue
				}
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (r Redactor) knows(p pattern) bool {
	return slices.ContainsFunc(r.sets, func(s *set) bool { return s.known[p] })
}

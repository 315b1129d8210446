// Package redact takes credentials out of what a peer says, before it is stored, logged or shown to a model.
//
// A value is found as it is, behind up to four layers of JSON, URL and HTML escapes, and in base64 at any alignment.
// The time that takes is linear in the text, and a text that holds no value is returned as it is.
package redact

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
)

const (
	// Mark stands in for a credential.
	Mark = "[redacted]"
	// minLength keeps a value such as the "none" that local servers take for a key from mangling ordinary text.
	minLength = 8
)

// A Redactor holds the values to redact. It is immutable, and the zero value changes nothing.
type Redactor struct {
	sets []*set
	// distinctOnly passes over the values that a person might write by chance.
	distinctOnly bool
	// settings are the values that distinctOnly passes over whatever they look like.
	settings map[string]bool
}

// New returns a Redactor for credentials. It ignores those under 8 bytes.
func New(credentials ...string) Redactor { return Redactor{}.With(credentials...) }

// With returns a Redactor that also knows these credentials.
func (r Redactor) With(credentials ...string) Redactor {
	var rules []Rule
	for _, value := range credentials {
		value = strings.TrimSpace(value)
		if len(value) >= minLength {
			rules = append(rules, Rule{Value: value})
		}
	}
	return r.WithRules(rules...)
}

// WithRules returns a Redactor that also follows these rules, however short their values are.
func (r Redactor) WithRules(rules ...Rule) Redactor {
	var patterns []pattern
	for _, rule := range rules {
		add := func(text string, base64 bool) {
			if text != "" {
				patterns = append(patterns, pattern{rule, text, base64})
			}
		}
		add(rule.Value, false)
		add(strings.ReplaceAll(rule.Value, " ", "+"), false) // as in a query
		// Unescaping a text also unescapes whatever looks like an escape in the value itself.
		plain := rule.Value
		for range maxLayers {
			plain = unescape(plain)
			if len(plain) >= minLength {
				add(plain, false)
			}
		}
		if rule.Scope == Anywhere && len(rule.Value) >= minLength {
			for offset := range 3 {
				add(base64Core(base64.RawStdEncoding, rule.Value, offset), true)
				add(base64Core(base64.RawURLEncoding, rule.Value, offset), true)
			}
		}
	}
	return r.with(patterns)
}

// with adds a set, if any of the patterns is new.
func (r Redactor) with(patterns []pattern) Redactor {
	patterns = slices.DeleteFunc(patterns, r.knows)
	if len(patterns) == 0 {
		return r
	}
	r.sets = append(slices.Clip(r.sets), newSet(patterns))
	return r
}

// Join returns a Redactor that knows all that either does.
func (r Redactor) Join(other Redactor) Redactor {
	for _, s := range other.sets {
		if !slices.Contains(r.sets, s) {
			r.sets = append(slices.Clip(r.sets), s)
		}
	}
	return r
}

// base64Core returns the characters that depend on value alone when it is encoded after offset other bytes.
func base64Core(encoding *base64.Encoding, value string, offset int) string {
	encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
	return encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
}

// Credentials returns a Redactor with only the rules that hold Anywhere.
func (r Redactor) Credentials() Redactor {
	credentials := Redactor{distinctOnly: r.distinctOnly, settings: r.settings}
	scoped := func(p pattern) bool { return p.rule.Scope != Anywhere }
	for _, s := range r.sets {
		if slices.ContainsFunc(s.all, scoped) {
			credentials = credentials.with(slices.DeleteFunc(slices.Clone(s.all), scoped))
		} else {
			credentials.sets = append(credentials.sets, s)
		}
	}
	return credentials
}

// Text returns text without the values. A JSON object or array stays one, unless a value spans its tokens.
func (r Redactor) Text(text string) string {
	if !r.occursIn(text) {
		return text
	}
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
		if jsontext.Value(text).IsValid(textx.LenientJSON()) {
			return r.replaceInJSON(text)
		}
	}
	return r.replace("", text)
}

// occursIn reports whether text holds any value, in or out of its scope.
func (r Redactor) occursIn(text string) bool {
	if len(r.sets) == 0 {
		return false
	}
	for layer := 0; ; layer++ {
		for p := range r.candidates(text) {
			if strings.Contains(text, p.text) {
				return true
			}
		}
		if layer == maxLayers {
			return false
		}
		plain := unescape(text)
		if len(plain) == len(text) {
			return false
		}
		text = plain
	}
}

// A match is the bytes of a text that spell a rule's value. It is small, since a large text can hold a great many.
type match struct {
	start, end uint32
	rule       *Rule
}

// replace takes label for what stands before the text, such as the name of a JSON member.
func (r Redactor) replace(label, text string) string {
	matches := r.find(label, text, maxLayers)
	if len(matches) == 0 {
		return text
	}
	var clean strings.Builder
	size := len(text)
	for _, m := range matches {
		size += len(cmp.Or(m.rule.Mark, Mark)) - int(m.end-m.start)
	}
	clean.Grow(size)
	var copied uint32
	for _, m := range matches {
		clean.WriteString(text[copied:m.start])
		clean.WriteString(cmp.Or(m.rule.Mark, Mark))
		copied = m.end
	}
	clean.WriteString(text[copied:])
	return clean.String()
}

// find returns the matches in text and behind its escapes, in order and without overlaps.
func (r Redactor) find(label, text string, layers int) (matches []match) {
	if layers > 0 {
		if plain := unescape(text); len(plain) < len(text) {
			matches = r.find(label, plain, layers-1)
			source := cursor{text: text}
			for i, m := range matches {
				matches[i].start = uint32(source.seek(int(m.start)))
				matches[i].end = uint32(source.seek(int(m.end)))
			}
		}
	}
	behind := len(matches)
	for p := range r.candidates(text) {
		matches = p.appendMatches(matches, behind, label, text)
	}
	// One value may hold another, as a header holds its token.
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(a.rule.Scope, b.rule.Scope))
	})
	merged := matches[:0]
	for _, m := range matches {
		if last := len(merged) - 1; last >= 0 && m.start < merged[last].end {
			merged[last].end = max(merged[last].end, m.end)
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// appendMatches passes over matches that overlap, or a long run of one letter would take quadratic time.
// It also passes over those among matches[:behind], which are in order, or each layer of escapes would store them again.
func (p pattern) appendMatches(matches []match, behind int, label, text string) []match {
	var rule *Rule
	for end := 0; ; {
		i := strings.Index(text[end:], p.text)
		if i < 0 {
			return matches
		}
		start := end + i
		end = start + len(p.text)
		if rule == nil {
			rule = new(p.rule)
		}
		if !rule.applies(label, text[:start], text[end:]) {
			continue
		}
		m := match{uint32(start), uint32(end + p.tail(text[end:])), rule}
		at, found := slices.BinarySearchFunc(matches[:behind], m, func(a, b match) int { return cmp.Compare(a.start, b.start) })
		if found && matches[at].end == m.end && matches[at].rule.Scope <= rule.Scope {
			continue
		}
		if len(matches) == cap(matches) && rule.Scope == Anywhere { // append alone would leave four times as much garbage
			matches = slices.Grow(matches, strings.Count(text[start:], p.text))
		}
		matches = append(matches, m)
	}
}

// tail is the length of the character that holds a value's last bits in base64, with its padding.
func (p pattern) tail(after string) int {
	if !p.base64 || after == "" || !isBase64(after[0]) {
		return 0
	}
	padding := after[1:min(3, len(after))]
	return 1 + len(padding) - len(strings.TrimLeft(padding, "="))
}

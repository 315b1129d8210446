package redact

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Rule says where a value is redacted, and what stands in for it.
type Rule struct {
	Value string
	// Mark replaces the value. Empty means the constant Mark.
	Mark  string
	Scope Scope
	// Name is the value's header or cookie, for AfterName.
	Name string
}

// A Scope says where a value is redacted. The likelier it is to occur by chance, the fewer the places.
type Scope int

// The scopes, widest first.
const (
	Anywhere Scope = iota
	WholeWord
	AfterName
)

// applies reports whether the value is redacted between these two texts.
func (r *Rule) applies(label, before, after string) bool {
	if r.Scope == Anywhere {
		return true
	}
	const joiners, maxGap = "-_./@", 32
	last, size := utf8.DecodeLastRuneInString(before)
	if strings.ContainsRune(joiners, last) {
		last, _ = utf8.DecodeLastRuneInString(before[:len(before)-size])
	} else if strings.HasSuffix(before[:len(before)-size], `\`) { // an escape, such as \n
		last = ' '
	}
	next, size := utf8.DecodeRuneInString(after)
	if strings.ContainsRune(joiners, next) {
		next, _ = utf8.DecodeRuneInString(after[size:])
	}
	if inWord(last) || inWord(next) {
		return false
	}
	if r.Scope == WholeWord {
		return true
	}
	before = before[max(0, len(before)-len(r.Name)-maxGap):]
	name := cmp.Or(strings.TrimRight(before, " \t:=>,[(\"'\\"), label)
	name = name[max(0, len(name)-len(r.Name)):]
	return strings.EqualFold(strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(r.Name, "_", "-"))
}

// inWord leaves out the scripts that put no space between words.
func inWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic)
}

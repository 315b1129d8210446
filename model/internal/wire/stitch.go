package wire

import (
	"bytes"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/textx"
)

// A Stitcher mends characters that a server splits between the strings of two payloads: as the two escapes of a
// surrogate pair, or in the middle of their UTF-8. It moves the first half to the second. The zero value is ready.
type Stitcher struct{ half []byte }

var (
	highSurrogate = textx.Regexp(`(?:^|[^\\])(?:\\\\)*(\\u[dD][89abAB][[:xdigit:]]{2})$`)
	lowSurrogate  = textx.Regexp(`^\\u[dD][c-fC-F]`)
)

// Stitch returns a JSON payload with the last one's half of a character, and without its own.
func (s *Stitcher) Stitch(payload []byte) []byte {
	if utf8.Valid(payload) && !bytes.Contains(payload, []byte(`\ud`)) && !bytes.Contains(payload, []byte(`\uD`)) {
		return payload
	}
	var out, half []byte
	rest := payload
	for {
		start := bytes.IndexByte(rest, '"') + 1
		end := start
		for end < len(rest) && rest[end] != '"' {
			if rest[end] == '\\' {
				end++
			}
			end++
		}
		if start == 0 || end >= len(rest) {
			break
		}
		text := rest[start:end]
		if len(text) > 0 && (!utf8.RuneStart(text[0]) || lowSurrogate().Match(text)) {
			text = append(bytes.Clone(s.half), text...)
		}
		whole := wholeLength(text)
		if whole < len(text) {
			half = bytes.Clone(text[whole:])
		}
		out = append(append(append(out, rest[:start]...), text[:whole]...), '"')
		rest = rest[end+1:]
	}
	s.half = half
	return append(out, rest...)
}

// wholeLength returns the length of a JSON string's content without a last half of a character.
func wholeLength(text []byte) int {
	const longestTail = 64
	from := max(0, len(text)-longestTail)
	if match := highSurrogate().FindSubmatchIndex(text[from:]); match != nil {
		return from + match[2]
	}
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

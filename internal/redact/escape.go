package redact

import (
	"html"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxLayers is how many escapes of escapes are seen through, as in a URL in JSON in JSON.
	maxLayers = 4
	// base64Line is the shortest line of wrapped base64. PEM has 64 characters, and MIME 76.
	base64Line = 60
)

// unescape undoes one layer of escapes of every kind, and joins wrapped base64. What it changes gets shorter.
func unescape(text string) string {
	var plain strings.Builder
	copied := 0
	for {
		start, size, decoded := nextEscape(text, copied)
		if size == 0 && copied == 0 {
			return text
		}
		plain.Grow(len(text) - copied)
		plain.WriteString(text[copied:start])
		if size == 0 {
			return plain.String()
		}
		plain.WriteString(decoded)
		copied = start + size
	}
}

// A cursor turns rising offsets in unescape(text) into offsets in text.
type cursor struct {
	text          string
	source, plain int
}

func (c *cursor) seek(plain int) int {
	for c.plain < plain {
		size, decoded := escapeAt(c.text, c.source)
		if size == 0 {
			c.source++
			c.plain++
		} else {
			c.source += size
			c.plain += len(decoded)
		}
	}
	return c.source
}

var startsEscape = [256]bool{'\\': true, '%': true, '&': true, '\r': true, '\n': true}

// nextEscape returns the end of the text and a size of 0 if there is none.
func nextEscape(text string, from int) (start, size int, decoded string) {
	for i := from; i < len(text); i++ {
		if !startsEscape[text[i]] {
			continue
		}
		if size, decoded := escapeAt(text, i); size > 0 {
			return i, size, decoded
		}
	}
	return len(text), 0, ""
}

// escapeAt returns the size of the escape at text[i], or 0, and the shorter text that it stands for.
func escapeAt(text string, i int) (size int, decoded string) {
	switch rest := text[i:]; rest[0] {
	case '\\':
		return backslashEscape(rest)
	case '%':
		if b, ok := hexAt(rest, 1, 2); ok {
			return 3, string([]byte{byte(b)}) //nolint:gosec // Two digits fit.
		}
	case '&':
		return entity(rest)
	case '\r', '\n':
		if !endsInBase64Line(text[:i]) {
			return 0, ""
		}
		if strings.HasPrefix(rest, "\r\n") {
			return 2, ""
		}
		return 1, ""
	}
	return 0, ""
}

func backslashEscape(text string) (size int, decoded string) {
	const letters, meanings = `"'\/bfnrt`, "\"'\\/\b\f\n\r\t"
	if len(text) < 2 {
		return 0, ""
	}
	if i := strings.IndexByte(letters, text[1]); i >= 0 {
		return 2, meanings[i : i+1]
	}
	r, ok := hexAt(text, 2, 4)
	if text[1] != 'u' || !ok {
		return 0, ""
	}
	if low, ok := hexAt(text, 8, 4); ok && text[6:8] == `\u` {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return 12, string(pair)
		}
	}
	return 6, string(r)
}

func entity(text string) (size int, decoded string) {
	const longest = len("&DiacriticalGrave;")
	size = strings.IndexByte(text[:min(len(text), longest)], ';') + 1
	if size == 0 || strings.Contains(text[1:size], "&") {
		return 0, ""
	}
	decoded = html.UnescapeString(text[:size])
	if utf8.RuneCountInString(decoded) != 1 || len(decoded) >= size {
		return 0, ""
	}
	return size, decoded
}

func hexAt(text string, start, digits int) (rune, bool) {
	if len(text) < start+digits {
		return 0, false
	}
	number := text[start : start+digits]
	if strings.TrimLeft(number, "0123456789abcdefABCDEF") != "" { // ParseInt's error would allocate
		return 0, false
	}
	n, err := strconv.ParseInt(number, 16, 32)
	return rune(n), err == nil
}

func endsInBase64Line(text string) bool {
	run := 0
	for run < min(len(text), base64Line) && isBase64(text[len(text)-1-run]) {
		run++
	}
	return run == base64Line
}

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/' || c == '-' || c == '_'
}

// Package console shows turns and sessions to a person, and reads the person's lines.
// Whatever a model, a tool or a file says reaches the terminal as text, never as a command to it.
package console

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Text spells out control characters, other than tabs and line ends, in the manner of \u001b.
func Text(text string) string {
	return escape(text, func(r rune, rest string) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t' && !strings.HasPrefix(rest, "\r\n")
	})
}

// Line also spells out line ends, and characters that are invisible or reorder their neighbours,
// so that the text can neither hide a part of itself nor pass for another line of ours.
func Line(text string) string {
	return escape(text, func(r rune, _ string) bool { return !unicode.IsGraphic(r) })
}

// Brief is Line for a glance: spaces are folded, and the text is cut after a number of characters.
func Brief(text string, width int) string {
	var brief []rune
	for word := range strings.FieldsSeq(text) {
		if len(brief) > 0 {
			brief = append(brief, ' ')
		}
		for _, r := range word {
			if len(brief) >= width {
				return Line(string(brief[:width-1])) + "…"
			}
			brief = append(brief, r)
		}
	}
	return Line(string(brief))
}

func escape(text string, unsafe func(r rune, rest string) bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for i, r := range text { // a byte that is not UTF-8 comes out as U+FFFD
		switch {
		case !unsafe(r, text[i:]):
			out.WriteRune(r)
		case utf8.RuneLen(r) < utf8.UTFMax:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return out.String()
}

// JSON writes a value, indented. Control characters are escaped, also those that JSON lets stand.
func JSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true),
		jsontext.AllowDuplicateNames(true), json.Deterministic(true),
		json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, d time.Duration) error {
			return out.WriteToken(jsontext.Int(int64(d)))
		})))
	if err == nil {
		_, err = fmt.Fprintln(w, Text(string(encoded)))
	}
	return err
}

// Command joins words into a line that a POSIX shell splits into the same words.
func Command(words ...string) string {
	needsQuotes := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@,+", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsFunc(word, needsQuotes) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return Line(strings.Join(quoted, " "))
}

// Elapsed rounds a duration to what is worth reading.
func Elapsed(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}

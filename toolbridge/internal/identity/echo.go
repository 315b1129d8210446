package identity

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/lenient"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// Echoes is what a peer was sent on a caller's behalf and may repeat, longest first.
// It is empty, and costs nothing, when nothing was forwarded.
type Echoes []echo

type echo struct {
	header, value, mark string
	reach               reach
}

// A reach says where a value is struck. The likelier it is to occur by chance, the fewer the places.
type reach int

const (
	afterName reach = iota
	wholeWord
	anywhere
)

// Echoes returns what to strike from the answer to a request with these arguments, which may be nil.
func (c Credentials) Echoes(arguments []byte) (echoes Echoes) {
	secret := func(token string) {
		if len(token) >= minSecret {
			echoes = append(echoes, echo{value: token, mark: redacted, reach: anywhere})
		}
	}
	if c.subject != "" {
		secret(c.subject)
		secret(c.policy.STS.cached(c.subject))
	}
	for name, values := range c.forwarded {
		e := echo{header: name, value: strings.TrimSpace(values[0]), mark: "[caller's " + name + "]"}
		if revision.IsCredential(meaning(name), e.value) {
			e.mark = redacted
			for item := range strings.SplitSeq(e.value, ";") {
				if name == "Cookie" {
					cookie, value, _ := strings.Cut(strings.TrimSpace(item), "=")
					if item = value; isPreference(cookie, value) {
						echoes = append(echoes, echo{header: cookie, value: value, mark: redacted, reach: afterName})
						continue
					}
				}
				secret(item[strings.LastIndex(item, " ")+1:]) // without a scheme
			}
		} else if e.distinctive() && !bytes.Contains(arguments, []byte(e.value)) { // arguments are stored already
			e.reach = wholeWord
		}
		// A name without a hyphen, such as Version, is also an ordinary field's.
		if e.value != "" && (e.reach == wholeWord || strings.Contains(name, "-")) {
			echoes = append(echoes, e)
		}
	}
	slices.SortFunc(echoes, func(a, b echo) int {
		return cmp.Or(cmp.Compare(len(b.value), len(a.value)), cmp.Compare(a.mark, b.mark))
	})
	return echoes
}

// meaning leaves out the prefix with which a sign-in proxy passes on a user's name and groups, which are no credentials.
func meaning(header string) string { return strings.TrimPrefix(header, "X-Auth-Request-") }

// isPreference reports whether a cookie is like theme=default, whose value an answer may hold by chance.
func isPreference(name, value string) bool {
	return len(value) >= minSecret && len(value) < 16 && !strings.ContainsFunc(value, unicode.IsDigit) && !revision.NamesCredential(name)
}

// distinctive reports whether the value is no word, number, date or media type that an answer may hold by chance.
func (e echo) distinctive() bool {
	if len(e.value) < 8 || strings.HasPrefix(e.header, "Accept") || strings.HasPrefix(e.header, "Content-") {
		return false
	}
	return len(e.value) >= 16 || strings.ContainsFunc(e.value, unicode.IsLetter) && strings.TrimFunc(e.value, unicode.IsLetter) != ""
}

// StrikeResult changes a result, and the parts that it owns, in place.
func (echoes Echoes) StrikeResult(result *transcript.Result) {
	if len(echoes) == 0 {
		return
	}
	result.Structured = echoes.strikeJSON(result.Structured)
	for i := range result.Parts {
		part := &result.Parts[i]
		part.Text, part.URL, part.Name = echoes.Strike(part.Text), echoes.Strike(part.URL), echoes.Strike(part.Name)
		part.Data = echoes.strikeJSON(part.Data)
		if len(part.Bytes) > 0 && utf8.Valid(part.Bytes) {
			part.Bytes = []byte(echoes.Strike(string(part.Bytes)))
		}
	}
}

// StrikeRequests changes, in place, what a remote agent asks of a person.
func (echoes Echoes) StrikeRequests(requests []transcript.Request) {
	for i := range requests {
		request := &requests[i]
		request.Call.Arguments = echoes.Strike(request.Call.Arguments)
		for j := range request.Questions {
			question := &request.Questions[j]
			question.Question = echoes.Strike(question.Question)
			for k, choice := range question.Choices {
				question.Choices[k] = echoes.Strike(choice)
			}
		}
	}
}

// Strike returns text without the echoes. A JSON object or array stays one.
func (echoes Echoes) Strike(text string) string {
	if len(echoes) == 0 {
		return text
	}
	if strings.IndexAny(strings.TrimSpace(text), "{[") == 0 {
		if data := jsontext.Value(text); data.IsValid(lenient.JSON()) {
			return string(echoes.strikeJSON(transcript.JSON(data)))
		}
	}
	return echoes.strikeText("", text)
}

// strikeJSON rewrites only the tokens that hold an echo, however they are escaped.
func (echoes Echoes) strikeJSON(data transcript.JSON) transcript.JSON {
	var struck []byte
	var previous string
	decoder, copied := jsontext.NewDecoder(bytes.NewReader(data), lenient.JSON()), 0
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if strings.ContainsRune("{}[]", rune(token.Kind())) {
			continue
		}
		text := token.String()
		if clean := echoes.strikeText(previous, text); clean != text {
			start = len(data) - len(bytes.TrimLeft(data[start:], " \t\r\n,:"))
			struck, _ = jsontext.AppendQuote(append(struck, data[copied:start]...), clean) // it mends invalid UTF-8
			copied = int(decoder.InputOffset())
		}
		previous = text
	}
	if struck == nil {
		return data
	}
	return append(struck, data[copied:]...)
}

// strikeText takes label for what stands before the text, such as the name of a JSON member.
func (echoes Echoes) strikeText(label, text string) string {
	for _, e := range echoes {
		var struck strings.Builder
		copied := 0
		for from := 0; ; {
			i := strings.Index(text[from:], e.value)
			if i < 0 {
				break
			}
			start, end := from+i, from+i+len(e.value)
			// Overlapping matches are passed over, or a long run of one letter would take quadratic time.
			if from = end; e.fits(label, text[:start], text[end:]) {
				struck.WriteString(text[copied:start])
				struck.WriteString(e.mark)
				copied = end
			}
		}
		if copied > 0 {
			text = struck.String() + text[copied:]
		}
	}
	return text
}

// fits reports whether the value is struck between these two texts.
func (e echo) fits(label, before, after string) bool {
	if e.reach == anywhere {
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
	if e.reach == wholeWord {
		return true
	}
	before = before[max(0, len(before)-len(e.header)-maxGap):]
	name := cmp.Or(strings.TrimRight(before, " \t:=>,[(\"'\\"), label)
	name = name[max(0, len(name)-len(e.header)):]
	return strings.EqualFold(strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(e.header, "_", "-"))
}

// inWord leaves out the scripts that put no space between words.
func inWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic)
}

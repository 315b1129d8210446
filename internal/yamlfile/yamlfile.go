// Package yamlfile reads YAML as people save it, within limits, and says what is wrong by file and line.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a file and of each document in it.
const (
	MaxFileBytes     = 32 << 20
	MaxDocumentBytes = 3 << 20 // what a Kubernetes API server takes in one request
	MaxDepth         = 100
	MaxAliasBytes    = 1 << 20 // what the aliases of a file may add to it
	// A parsed key or value takes about 200 bytes of memory, however short it is.
	MaxValues     = 500_000 // in a file
	maxSeparators = 200_000 // in a document, which bounds its values before it is parsed
	perDocument   = 10      // what a document counts for besides its values
)

// A Document is one document of a file. If it could not be parsed it has a Problem and no Value.
type Document struct {
	Value
	Text    string
	Problem *Finding
}

// ReadFile is Read for the file at path.
func ReadFile(path string) ([]Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}

// Read returns the documents that are not empty. A document that cannot be parsed does not affect the others.
// The text is UTF-8, or UTF-16 with a byte order mark.
func Read(name string, r io.Reader) ([]Document, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB", name, MaxFileBytes>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\n\ufeff", "\n").Replace(string(data))

	var documents []Document
	resolver := &resolver{file: name}
	start, firstLine, end, line, content := 0, 1, 0, 1, false
	finish := func() {
		if content {
			value, problem := resolver.parse(text[start:end], firstLine)
			resolver.values += perDocument + value.Count()
			if problem != nil || value.Exists() {
				documents = append(documents, Document{value, text[start:end], problem})
			}
		}
		start, firstLine, content = end, line, false
	}
	for each := range strings.Lines(text) {
		if resolver.values > MaxValues {
			break
		}
		rest, opens := cutMarker(each, "---")
		if opens {
			finish()
		}
		end, line = end+len(each), line+1
		if _, closes := cutMarker(each, "..."); closes {
			finish()
		} else if rest := strings.TrimSpace(rest); rest != "" && rest[0] != '#' && !strings.HasPrefix(each, "%YAML") {
			content = true
		}
	}
	if resolver.values <= MaxValues {
		finish()
	}
	if resolver.values > MaxValues {
		return nil, fmt.Errorf("%s: the file holds more than the limit of %d YAML values", name, MaxValues)
	}
	return documents, nil
}

// cutMarker finds a document marker. YAML allows none inside a value, so a file can be split without parsing it.
func cutMarker(line, marker string) (rest string, found bool) {
	rest, found = strings.CutPrefix(line, marker)
	if found && (rest == "" || strings.Contains(" \t\n", rest[:1])) {
		return rest, true
	}
	return line, false
}

// separators counts the signs that could open a value, in text too. Each opens at most a key and its value.
func separators(text string) (count int) {
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{', ':', '?':
			count++
		case '-':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= utf8.RuneSelf {
				count++
			}
		}
	}
	return count
}

func (r *resolver) parse(text string, firstLine int) (Value, *Finding) {
	r.offset, r.problem, r.anchors = firstLine-1, nil, nil
	if len(text) > MaxDocumentBytes {
		r.fail(1, "the document is larger than the limit of %d MiB", MaxDocumentBytes>>20)
		return Value{}, r.problem
	}
	signs := separators(text)
	if signs > maxSeparators {
		r.fail(1, "the document has more than the limit of %d commas, brackets, keys and list items", maxSeparators)
		return Value{}, r.problem
	}
	var root yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&root)
	if err == nil {
		err = decoder.Decode(new(yaml.Node))
		if errors.Is(err, io.EOF) {
			err = nil
		} else if err == nil {
			err = errors.New("two documents without --- between them")
		}
	}
	if err != nil {
		r.syntaxError(text, err)
	} else {
		r.resolve(&root.Content[0], 0)
	}
	if r.problem != nil {
		r.values += signs
		return Value{}, r.problem
	}
	return Value{Position{File: r.file, Line: root.Content[0].Line}, root.Content[0]}, nil
}

func (r *resolver) syntaxError(text string, err error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			r.fail(number, "the text is not UTF-8; save the file as UTF-8")
			return
		}
	}
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if place, rest, ok := strings.Cut(message, ": "); ok && strings.HasPrefix(place, "line ") {
		line, _ = strconv.Atoi(strings.TrimPrefix(place, "line "))
		message = rest
		// The library counts from 0 in its parser's errors, and from 1 in its scanner's.
		if expected, _ := strings.CutPrefix(rest, "did not find expected "); expected == "key" || expected == "node content" ||
			expected == "<document start>" || strings.HasPrefix(expected, "',' or") || expected == "'-' indicator" {
			line = min(line+1, number)
		}
	}
	if strings.Contains(message, "cannot start any token") && strings.Contains(text, "\t") {
		message += " (YAML is indented with spaces, not tabs)"
	}
	r.fail(line, "invalid YAML: %.200s", message)
}

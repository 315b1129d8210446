// Package diag says what is wrong in a manifest or another file, and where.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Position is a line of a file. Line is 0 for the file as a whole, and File is empty for the command line.
type Position struct {
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Finding returns a finding at the position.
func (p Position) Finding(severity Severity, format string, args ...any) Finding {
	return Finding{p, severity, fmt.Sprintf(format, args...)}
}

// A Severity says how bad a finding is.
type Severity int

const (
	// Warning marks something that is probably a mistake.
	Warning Severity = iota
	// Invalid marks a value that breaks a rule of its schema, but can still be used.
	Invalid
	// Error marks something that cannot be used.
	Error
)

// MarshalText gives "warning" or "error".
func (s Severity) MarshalText() ([]byte, error) {
	if s == Warning {
		return []byte("warning"), nil
	}
	return []byte("error"), nil
}

// A Finding is something wrong at a position.
type Finding struct {
	Position
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
}

// String gives "file:line: message" on one line that is safe for a terminal.
func (f Finding) String() string {
	if f.File == "" {
		return Printable(f.Message)
	}
	return Printable(f.Position.String() + ": " + f.Message)
}

// Printable replaces control characters, so that text from a file stays on its line and cannot drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// Findings is a list of findings. As an error it has one on each line.
type Findings []Finding

func (f Findings) Error() string {
	lines := make([]string, len(f))
	for i, finding := range f {
		lines[i] = finding.String()
	}
	return strings.Join(lines, "\n")
}

// Split separates the findings of severity Error, which it returns as an error of type Findings, from the others.
func (f Findings) Split() (others Findings, err error) {
	var errs Findings
	for _, finding := range f {
		if finding.Severity == Error {
			errs = append(errs, finding)
		} else {
			others = append(others, finding)
		}
	}
	if errs == nil {
		return others, nil
	}
	return others, errs
}

// Sorted returns the findings by file and line, each once.
func (f Findings) Sorted() Findings {
	return slices.Compact(slices.SortedFunc(slices.Values(f), func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Message, b.Message))
	}))
}

package prompttest

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/app/console"
)

type junitSuite struct {
	Name     string        `xml:"name,attr"`
	Tests    int           `xml:"tests,attr"`
	Failures int           `xml:"failures,attr"`
	Time     junitSeconds  `xml:"time,attr"`
	Suites   []*junitSuite `xml:"testsuite"`
	Cases    []junitCase   `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Time    junitSeconds  `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// junitSeconds has no exponent, which not every reader takes.
type junitSeconds float64

func (s junitSeconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

// JUnit returns the report as JUnit XML, with a suite for each file and a case for each test and model.
func (r *Report) JUnit() ([]byte, error) {
	var root struct {
		XMLName xml.Name `xml:"testsuites"`
		junitSuite
	}
	root.Name, root.Time, root.Tests = "bridle test", junitSeconds(r.Seconds), len(r.Results)
	for i, result := range r.Results {
		file := console.Line(result.File)
		if i == 0 || r.Results[i-1].File != result.File {
			root.Suites = append(root.Suites, &junitSuite{Name: file})
		}
		suite, details := root.Suites[len(root.Suites)-1], strings.Join(result.details(false), "\n")
		for _, remark := range result.Runs[0].Untested {
			details = strings.TrimPrefix(details+"\nnote: "+console.Line(remark), "\n")
		}
		one := junitCase{Name: console.Line(result.title()), Class: file, File: file, Line: result.Line, Output: details}
		for _, run := range result.Runs {
			one.Time += junitSeconds(run.Seconds)
		}
		if !result.Passed {
			one.Failure, one.Output = &junitFailure{Message: console.Brief(result.firstFailure(), callWidth), Text: details}, ""
			suite.Failures++
			root.Failures++
		}
		suite.Tests, suite.Time, suite.Cases = suite.Tests+1, suite.Time+one.Time, append(suite.Cases, one)
	}
	data, err := xml.MarshalIndent(root, "", "  ")
	return slices.Concat([]byte(xml.Header), data, []byte("\n")), err
}

func (r *Result) firstFailure() string {
	run := r.Runs[slices.IndexFunc(r.Runs, func(run *Attempt) bool { return !run.Passed })]
	if len(run.Failures) > 0 {
		return run.Failures[0].Message
	}
	return run.Stale[0]
}

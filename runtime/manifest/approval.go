package manifest

import (
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
)

const (
	annotationSeparateApprover = annotationPrefix + "separate-approver"
	annotationApprovalTimeout  = annotationPrefix + "approval-timeout"
)

// approvalAnnotations restrict, so one that is misspelled or misplaced is an error.
var approvalAnnotations = []string{annotationSeparateApprover, annotationApprovalTimeout}

func (c *compilation) seconds(name string, value yamlfile.Value) float64 {
	duration, err := time.ParseDuration(value.Scalar())
	if err != nil || duration <= 0 {
		c.fail(Compatible, value, "the annotation %s must be a time above 0 with its unit, such as 90s, 30m or 72h", name)
	}
	return duration.Seconds()
}

// lintApprovalRules refuses what looks like one of approvalAnnotations, and would restrict nothing.
func (r *resource) lintApprovalRules(l *linter) {
	findApprovalRules(r.Value, nil, r.takesRules(), func(path []string, meant string, value yamlfile.Value) {
		if !r.takesRules() || !slices.Equal(path, []string{"metadata", "annotations", meant}) {
			l.fail(value, "%.64q would restrict nothing here; write %s under metadata.annotations of an Agent or AgentTemplate", path[len(path)-1], meant)
		}
	})
}

func (k key) takesRules() bool { return k.kind == kindAgent || k.kind == kindTemplate }

// findApprovalRules calls found for each field below a path that may have been meant as one of approvalAnnotations.
func findApprovalRules(v yamlfile.Value, path []string, mayLackPrefix bool, found func(path []string, meant string, value yamlfile.Value)) {
	for name, value := range v.Fields() {
		below := append(slices.Clip(path), name)
		if meant := meantApprovalRule(name, mayLackPrefix); meant != "" {
			found(below, meant, value)
		} else if name != "outputSchema" { // whose keys are the user's own
			findApprovalRules(value, below, mayLackPrefix, found)
		}
	}
}

// meantApprovalRule returns the annotation that a key may have been meant as, or "". Another tool's prefix rules that out.
func meantApprovalRule(key string, mayLackPrefix bool) string {
	prefix, name, prefixed := strings.Cut(key, "/")
	ours := prefixed && textx.Resembles(prefix, "bridle", "bridle")
	switch {
	case !prefixed && mayLackPrefix:
		name = key
	case !prefixed, !ours && prefix != "kagent.dev":
		return ""
	}
	for _, known := range approvalAnnotations {
		if textx.Resembles(name, strings.TrimPrefix(known, annotationPrefix)) || textx.Resembles(key, known) {
			return known
		}
	}
	name = strings.ToLower(name)
	switch {
	case !ours || !strings.Contains(name, "pprov") && !strings.Contains(name, "aprov"):
		return ""
	case strings.Contains(name, "time") || strings.Contains(name, "expir") || strings.Contains(name, "ttl"):
		return annotationApprovalTimeout
	}
	return annotationSeparateApprover
}

func sameApprovalRules(a, b yamlfile.Value) bool {
	return !slices.ContainsFunc(approvalAnnotations, func(name string) bool {
		return a.Field("metadata").Field("annotations").Field(name).Scalar() != b.Field("metadata").Field("annotations").Field(name).Scalar()
	})
}

package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/bridle/bridle/runtime/manifest/diag"
)

// A Report is the result of a check.
type Report struct {
	// OK is set if no finding is an error or, in a strict check, if there is none.
	OK       bool          `json:"ok"`
	Errors   int           `json:"errors"`
	Warnings int           `json:"warnings"`
	Agents   []AgentReport `json:"agents"`
	// Findings holds each finding once, by file and line. Documents that cannot be read come first, since they cause others.
	Findings diag.Findings `json:"findings"`

	offline, unreachable bool
	answers              map[string]*catalogue // from listTools
}

// An AgentReport is the status of one Agent.
type AgentReport struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	diag.Position
	// Digest is empty if the agent does not compile.
	Digest     string      `json:"digest,omitzero"`
	Conditions []Condition `json:"conditions"`
}

// A Condition is one of kagent's conditions of an Agent, in the shape that Kubernetes gives it.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitzero"`
}

const notContacted = "MCP servers were not contacted"

func newReport(inspections []*inspection, findings, ofDocuments diag.Findings, o *Options) *Report {
	r := &Report{Agents: []AgentReport{}, offline: o.Offline}
	for _, each := range inspections {
		stages := append(each.Findings[:], each.ready)
		agent := AgentReport{Namespace: each.Namespace, Name: each.Name, Position: each.Position, Conditions: conditions(stages)}
		if ready := &agent.Conditions[len(stages)-1]; o.Offline && ready.Status == "True" {
			ready.Message = notContacted
		}
		if each.Revision != nil {
			agent.Digest = each.Revision.Digest
		}
		r.Agents, findings = append(r.Agents, agent), append(findings, slices.Concat(stages...)...)
	}
	r.Findings = append(diag.Findings{}, findings.Sorted()...)
	rank := func(finding diag.Finding) int {
		if isError(finding) && slices.Contains(ofDocuments, finding) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(r.Findings, func(a, b diag.Finding) int { return rank(a) - rank(b) })
	for _, finding := range r.Findings {
		if isError(finding) {
			r.Errors++
		}
	}
	r.Warnings = len(r.Findings) - r.Errors
	r.OK = r.Errors == 0 && (r.Warnings == 0 || !o.Strict)
	return r
}

// isError also counts what Bridle would run and a cluster would refuse.
func isError(finding diag.Finding) bool { return finding.Severity != diag.Warning }

func conditions(stages []diag.Findings) (all []Condition) {
	blocked := false
	for i, stage := range []struct{ name, good, bad string }{
		{"Accepted", "Accepted", "Invalid"},
		{"ResolvedRefs", "Resolved", "ReferenceResolutionFailed"},
		{"Compatible", "Compatible", "UnsupportedConfiguration"},
		{"Ready", "Ready", "ToolsUnavailable"},
	} {
		condition := Condition{Type: stage.name, Status: "True", Reason: stage.good}
		if first := slices.IndexFunc(stages[i], isError); blocked {
			condition.Status, condition.Reason = "False", "Blocked"
		} else if first >= 0 {
			condition.Status, condition.Reason, condition.Message, blocked = "False", stage.bad, stages[i][first].String(), true
		}
		all = append(all, condition)
	}
	return all
}

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteText writes a table of the agents, the findings as "file:line: severity: message", and the totals.
func (r *Report) WriteText(w io.Writer) error {
	var out bytes.Buffer
	if len(r.Agents) > 0 {
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "Agent\tAccepted\tResolvedRefs\tCompatible\tReady\tDigest")
		for _, agent := range r.Agents {
			fmt.Fprintf(table, "%s/%s\t", agent.Namespace, agent.Name)
			for _, condition := range agent.Conditions {
				fmt.Fprintf(table, "%s\t", condition.Status)
			}
			fmt.Fprintln(table, cmp.Or(agent.Digest, "-"))
		}
		table.Flush()
		out.WriteByte('\n')
	}
	for _, finding := range r.Findings {
		severity, _ := finding.Severity.MarshalText()
		finding.Message = string(severity) + ": " + finding.Message
		fmt.Fprintln(&out, finding)
	}
	if len(r.Findings) > 0 {
		out.WriteByte('\n')
	}
	fmt.Fprintf(&out, "%s, %s, %s", count(len(r.Agents), "agent"), count(r.Errors, "error"), count(r.Warnings, "warning"))
	if r.offline {
		out.WriteString("; " + notContacted)
	} else if r.unreachable {
		out.WriteString("; --offline skips MCP servers")
	}
	out.WriteByte('\n')
	_, err := out.WriteTo(w)
	return err
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

package check_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/internal/testkit/rig"
)

const bound = "{mcpServer: {kind: RemoteMCPServer, name: tools}}"

func TestAServerThatIsDownIsOneFinding(t *testing.T) {
	text := agent("a", bound) + agent("b", bound) + resource("v1alpha2", "RemoteMCPServer", "tools", `description: d, url: "http://127.0.0.1:1/mcp"`)
	report, printed := run(t, check.Options{Manifest: piped(text)}, "-")
	unready := "Accepted Resolved Compatible ToolsUnavailable"
	wantReasons(t, report, map[string]string{"a": unready, "b": unready})
	rig.Equal(t, "errors", report.Errors, 1)
	rig.Equal(t, "a finding names a flag of check alone", strings.Contains(report.Findings.Error(), "--offline"), false)
	wantText(t, printed, "; --offline skips MCP servers\n")
}

func TestAnUnreadableDocumentComesFirst(t *testing.T) {
	text := agent("a", bound) + agent("b", "{agent: {name: absent}}") + resource("v1alpha2", "RemoteMCPServer", "tools", "url: [")
	report, printed := run(t, check.Options{Manifest: piped(text), Offline: true}, "-")
	if report.Errors != 2 || report.Findings[0].Line < 3 {
		t.Errorf("want the cause, and then b's own mistake:\n%s", printed)
	}
}

func TestARepeatedCheckStartsNoCommand(t *testing.T) {
	starts := t.TempDir() + "/starts"
	text := agent("a", "{mcpServer: {kind: MCPServer, name: s}}") +
		resource("v1alpha1", "MCPServer", "s", `transportType: stdio, deployment: {cmd: sh, args: [-c, "echo >> `+starts+`"]}`)
	var report *check.Report
	var sizes [2]int
	for i := range sizes {
		options := check.Options{Manifest: piped(text), Earlier: report}
		options.Manifest.StartServers = true
		report, _ = run(t, options, "-")
		rig.Equal(t, "errors", report.Errors, 1)
		sizes[i] = len(rig.Value(os.ReadFile(starts)))
	}
	rig.Equal(t, "starts after the second check", sizes[1], sizes[0])
}

func TestABrokenLocalSkillIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	rig.Must(t, os.Mkdir("triage", 0o700))
	rig.Must(t, os.WriteFile("triage/SKILL.md", []byte("no front matter"), 0o600))
	text := resource("v1alpha2", "Agent", "a", `declarative: {systemMessage: x}, skills: {refs: [./triage]}`) + agent("b", "{agent: {name: a}}")
	report, printed := run(t, check.Options{Manifest: piped(text), Offline: true}, "-")
	rig.Equal(t, "errors", report.Errors, 1)
	wantText(t, printed, "SKILL.md: it must start with front matter")
}

package manifest_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

func annotated(kind, name, metadata, spec string) string {
	version := "kagent.dev/v1alpha2"
	if kind == "AgentTemplate" || strings.Contains(spec, "harnessRef") {
		version = "api.kagent.dev/v1alpha3"
	}
	return "---\n{apiVersion: " + version + ", kind: " + kind + ", metadata: {name: " + name + ", " + metadata + "}, spec: {" + spec + "}}\n"
}

const plainSpec = "declarative: {systemMessage: Hi}"

func compileA(t *testing.T, manifests string) (*revision.Revision, error) {
	rev, _, err := load(t, manifest.Options{Model: "ollama/m", Stdin: strings.NewReader(manifests)}, "-").Compile("a")
	return rev, err
}

func TestApprovalRulesAreTheStrictestOnTheWay(t *testing.T) {
	const separate, minute = `annotations: {bridle/separate-approver: "true", bridle/approval-timeout: 1h}`, `annotations: {bridle/separate-approver: "false", bridle/approval-timeout: 1m}`
	both := revision.ApprovalRules{SeparateApprover: true, Timeout: 60}
	rev := rig.Value(compileA(t, annotated("Agent", "a", separate, "declarative: {systemMessage: Hi, "+calls("b")+"}")+annotated("Agent", "b", minute, plainSpec)))
	stored := rig.Value(revision.Decode(rev.Encode())).Config
	rig.Equal(t, "the root's", stored.RulesAt(""), revision.ApprovalRules{SeparateApprover: true, Timeout: 3600})
	rig.Equal(t, "the subagent's", stored.RulesAt("kagent__NS__b"), both)

	rev = rig.Value(compileA(t, annotated("Agent", "a", minute, "template: {ref: {name: t}}, harnessRef: {name: h}")+annotated("AgentTemplate", "t", separate, "systemPrompt: Hi")))
	rig.Equal(t, "with its template's", rev.Config.RulesAt(""), both)
}

func TestAnApprovalRuleThatWouldRestrictNothingIsAnError(t *testing.T) {
	for metadata, want := range map[string]string{
		`annotations: {bridle/separate-aprovers: "true"}`:     "write bridle/separate-approver",
		`annotations: {bridle.dev/separate-approver: "true"}`: "write bridle/separate-approver",
		`annotations: {kagent.dev/separateApprover: "true"}`:  "write bridle/separate-approver",
		`annotations: {separate-approver: "true"}`:            "write bridle/separate-approver",
		`annotations: {bridle/other-approver: "true"}`:        "write bridle/separate-approver",
		`annotations: {bridle/approval-expiry: 1h}`:           "write bridle/approval-timeout",
		`annotation: {bridle/approval-timeout: 1h}`:           "write bridle/approval-timeout",
		`labels: {bridle/separate-approver: "true"}`:          "under metadata.annotations",
		`annotations: {bridle/separate-approver: "always"}`:   `"true" or "false"`,
		`annotations: {bridle/approval-timeout: "30"}`:        "with its unit",
		`annotations: {bridle/approval-timeout: 0s}`:          "above 0",
	} {
		_, err := compileA(t, annotated("Agent", "a", metadata, plainSpec))
		rig.ErrorContains(t, err, want)
	}
	const rule = `annotations: {bridle/separate-approver: "true"}`
	for manifests, want := range map[string]string{
		agent("a", "approvalTimeout: 1h"):                         "write bridle/approval-timeout",
		agent("a", "") + annotated("Agent", "a", rule, plainSpec): "differently",
		agent("a", uses("RemoteMCPServer", "s")) + annotated("RemoteMCPServer", "s", rule, "url: 'http://127.0.0.1:1'"): "of an Agent",
	} {
		_, err := compileA(t, manifests)
		rig.ErrorContains(t, err, want)
	}
	_, err := compileA(t, annotated("Agent", "a", `annotations: {example.com/approval-timeout: 1h, approved-by: ada}`, plainSpec))
	rig.Must(t, err)
}

package manifest_test

import (
	"strings"
	"testing"
)

func TestANearMissOfARestrictionIsAnError(t *testing.T) {
	s := server("s", `url: "https://s.example/mcp"`)
	binding := func(fields string) string { return ollama + s + agent("a", uses("RemoteMCPServer", "s, "+fields)) }
	bindingV3 := func(fields string) string {
		return ollama + s + inline("tools: [{mcp: {server: {name: s}, "+fields+"}}]")
	}
	spec := func(fields string) string {
		return ollama + v2("Agent", "a", "declarative: {systemMessage: x}, "+fields)
	}
	modelSpec := func(fields string) string {
		return agent("a", "") + model("model: m, apiKeyPassthrough: true, "+fields)
	}
	var manyUnknown strings.Builder
	for i := range 120 {
		manyUnknown.WriteString("z" + strings.Repeat("x", i) + ": 1, ")
	}
	cases := map[string]compileCase{
		"harmless slip": {manifests: spec("descriptoin: d"), warning: `did you mean "description"`},
		"later field":   {manifests: spec("rollout: {selector: x}"), warning: `unknown field "rollout"`},
	}
	for name, c := range map[string][2]string{
		"requiresApproval":  {binding("requiresApproval: [t]"), `did you mean "requireApproval"`},
		"needs_approval":    {bindingV3("needs_approval: true"), `did you mean "requireApproval"`},
		"toolName":          {binding("toolName: [t]"), `did you mean "toolNames"`},
		"tools in 0.x":      {binding("tools: [t]"), `did you mean "toolNames"`},
		"toolNames in 1.x":  {bindingV3("toolNames: [t]"), `did you mean "tools"`},
		"after many others": {binding(manyUnknown.String() + "toolName: [t]"), "toolNames"},
		"a level too high":  {ollama + s + inline("tools: [{mcp: {server: {name: s}}, requireApproval: true}]"), `did you mean "mcp.requireApproval"`},
		"a level too low":   {ollama + s + inline("tools: [{mcp: {server: {name: s, tools: [t]}}}]"), "would restrict nothing here"},
		"on the server":     {ollama + agent("a", uses("RemoteMCPServer", "s")) + server("s", `url: "https://s.example", requireApproval: true`), "in the agent that uses"},
		"beside spec":       {ollama + doc("kagent.dev/v1alpha2", "Agent", "a", "spec: {declarative: {systemMessage: x}}, sandbox: {}"), "would restrict nothing here"},
		"allowDomains":      {spec("sandbox: {network: {allowDomains: [x]}}"), "allowedDomains"},
		"sandbx":            {spec("sandbx: {}"), "sandbox"},
		"namespce":          {ollama + agent("a, namespce: team", ""), "namespace"},
		"local reference":   {local + v3("Agent", "a", "harnessRef: {name: h, namespace: other}, template: {inline: {modelConfig: {name: m}}}"), `"namespace"`},
		"baseURL":           {modelSpec(`openAI: {baseURL: "https://gw.example"}`), `did you mean "baseUrl"`},
		"its block":         {modelSpec(`openai: {baseUrl: "https://gw.example"}`), `did you mean "openAI"…baseUrl would not apply`},
		"matchLabel":        {modelSpec("allowedNamespaces: {from: Selector, selector: {matchLabel: {a: b}}}"), "matchLabels"},
	} {
		cases[name] = compileCase{manifests: c[0], error: c[1]}
	}
	runCases(t, cases)
}

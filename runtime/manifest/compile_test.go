package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/manifest"
)

type options = manifest.Options

func TestModels(t *testing.T) {
	const exchange = ", openAI: {tokenExchange: {type: GDCHServiceAccount, gdchServiceAccount: {audience: x}}}"
	const keyed = "model: m, apiKeySecret: llm-key, apiKeySecretKey: api.key"
	const variable = "BRIDLE_SECRET_LLM_KEY_API_KEY"
	a, gateway := agent("a", ""), model(keyed+`, openAI: {baseUrl: "https://gw.example/v1"}`)
	usual, local := names{"OPENAI_API_KEY": "hidden-usual"}, names{"default-model-config": "http://127.0.0.1:1"}
	runCases(t, map[string]compileCase{
		"Secret before variables": {manifests: a + gateway + doc("v1", "Secret", "llm-key", "data: {api.key: aGlkZGVuCg==}"), env: names{variable: "other"}, config: names{"model.api_key": "hidden"}},
		"absent Secret":           {manifests: a + gateway, env: names{variable: "hidden"}, config: names{"model.api_key": "hidden"}},
		"encrypted Secret":        {manifests: a + gateway + secret("llm-key", `api.key: "ENC[AES256_GCM,data:x]"`), env: names{variable: "hidden"}, config: names{"model.api_key": "hidden"}},
		"misspelled key":          {manifests: a + gateway + secret("llm-key", "api-key: x"), error: `did you mean "api-key"…set ` + variable},

		"usual key at the provider":         {manifests: a + model(keyed), env: usual, config: names{"model.api_key": "hidden-usual"}},
		"usual key at its spelled-out host": {manifests: a + model(`model: m, openAI: {baseUrl: "https://api.openai.com/v1"}`), env: usual, config: names{"model.api_key": "hidden-usual"}},
		"usual key at a --url":              {manifests: a + gateway, env: usual, options: options{URLs: local}, config: names{"model.api_key": "hidden-usual", "model.base_url": "http://127.0.0.1:1"}},
		"no usual key for a Secret":         {manifests: a + gateway, env: usual, error: "<stdin>:4: …set " + variable + "…OPENAI_API_KEY is not sent"},
		"no usual key after --model":        {manifests: a + gateway, env: usual, options: options{Model: "openai/x"}, error: variable},
		"no usual key at a lookalike":       {manifests: a + model(`model: m, openAI: {baseUrl: "https://api.openai.com.gw.example"}`), env: usual, config: names{"model.api_key": ""}},
		"no usual key in the clear":         {manifests: a + model(`model: m, openAI: {baseUrl: "http://api.openai.com"}`), env: usual, config: names{"model.api_key": ""}},
		"no usual key unverified":           {manifests: a + model(`model: m, tls: {disableVerify: true}`), env: usual, config: names{"model.api_key": ""}},
		"no usual key by placeholder":       {manifests: a + model(`provider: Ollama, model: m, defaultHeaders: {X: "__KAGENT_ENV[OPENAI_API_KEY]__"}`), env: usual, error: "may not read this machine's variables"},
		"no host in a region":               {manifests: a + model(`provider: Bedrock, model: m, bedrock: {region: "gw.example/"}`), error: "bedrock.region may hold only"},
		"no key at all":                     {manifests: a + model("model: m"), error: "set OPENAI_API_KEY"},
		"no key for a --url":                {manifests: a + gateway, options: options{URLs: local}, warning: "no key is sent…" + variable, config: names{"model.api_key": ""}},

		"absent":                   {manifests: a, error: "<stdin>:2: Agent kagent/a needs ModelConfig kagent/default-model-config…--model PROVIDER/MODEL"},
		"--model stands in":        {manifests: a, options: options{Model: "ollama/q:8b", URLs: local}, config: names{"model": `{"type":"ollama","model":"q:8b","base_url":"http://127.0.0.1:1"}`}},
		"--url stands in":          {manifests: a, options: options{URLs: local}, warning: "--model", config: names{"model.type": "openai"}},
		"--model, other provider":  {manifests: a + gateway + secret("llm-key", "api.key: hidden"), options: options{Model: "ollama/q"}, config: names{"model": `{"type":"ollama","model":"q"}`}},
		"--model keeps the tuning": {manifests: a + model(`provider: Ollama, model: m, ollama: {host: "h.example:1", options: {num_ctx: 9}}`), options: options{Model: "ollama/q"}, config: names{"model.[model,base_url,options.num_ctx]": `["q","http://h.example:1","9"]`}},
		"block of another":         {manifests: a + model("model: m, anthropic: {}"), error: "set provider: Anthropic"},
		"Claude on Vertex":         {manifests: a + model("provider: AnthropicVertexAI, model: m, anthropicVertexAI: {projectID: p, location: l, maxTokens: 9}"), config: names{"model.max_tokens": "9"}},

		"token exchange": {
			manifests: a + model(keyed+exchange) + secret("llm-key", "api.key: hidden"), env: usual,
			config: names{"model.api_key": "", "model.google_credentials": "hidden", "model.token_exchange": `{"type":"GDCHServiceAccount","gdch_service_account":{"audience":"x"}}`},
		},
		"token exchange, no usual key": {manifests: a + model(keyed+exchange), env: usual, error: "set " + variable},
		"token exchange at a --url":    {manifests: a + model(keyed+exchange), options: options{URLs: local}, warning: "no token is asked for", config: names{"model": `{"type":"openai","model":"m","base_url":"http://127.0.0.1:1"}`}},
		"token exchange, no Secret":    {manifests: a + model("model: m"+exchange), error: "needs the service account's key in apiKeySecret"},
		"token exchange, no account":   {manifests: a + model(keyed+", openAI: {tokenExchange: {type: GDCHServiceAccount}}"), error: "gdchServiceAccount"},
		"token exchange, other type":   {manifests: a + model(keyed+strings.Replace(exchange, "GDCH", "GKE", 1)), error: "GKEServiceAccount"},

		"OpenAI": {
			manifests: a + model(`model: m, apiKeyPassthrough: true, openAI: {temperature: "0", topP: 0.5, frequencyPenalty: "1", presencePenalty: "-1", maxCompletionTokens: 7, seed: 0, n: 1, timeout: 9, reasoningEffort: low, apiFormat: responses, organization: o}`),
			config:    names{"model": `{"type":"openai","model":"m","api_key_passthrough":true,"api_format":"responses","temperature":0,"top_p":0.5,"frequency_penalty":1,"presence_penalty":-1,"max_completion_tokens":7,"n":1,"seed":0,"reasoning_effort":"low","timeout":9,"organization":"o"}`},
		},
		"Azure": {
			manifests: a + model(`provider: AzureOpenAI, model: m, azureOpenAI: {azureEndpoint: "https://x.openai.azure.com", apiVersion: 2024-10-21, azureDeployment: d}`), env: names{"AZURE_OPENAI_API_KEY": "hidden"},
			config: names{"model": `{"type":"azure_openai","model":"d","endpoint":"https://x.openai.azure.com","deployment":"d","api_version":"2024-10-21","ignore_env":true}`},
		},
		"Bedrock": {
			manifests: a + model(`provider: Bedrock, model: m, apiKeySecret: aws, bedrock: {region: eu-west-1, additionalModelRequestFields: {top_k: 5}, guardrail: {identifier: g, version: 1}}`) + secret("aws", "AWS_ACCESS_KEY_ID: hidden1, AWS_SECRET_ACCESS_KEY: hidden2"),
			env:       names{"AWS_SESSION_TOKEN": "of another account"},
			config:    names{"model": `{"type":"bedrock","model":"m","region":"eu-west-1","additional_model_request_fields":{"top_k":5},"guardrail":{"identifier":"g","version":"1"},"aws_access_key_id":"hidden1","aws_secret_access_key":"hidden2"}`},
		},
		"Foundry": {
			manifests: a + model(`provider: Foundry, model: m, foundry: {endpointFrom: {name: f, key: url}, deployment: d, apiFormat: Anthropic}`) + configMap("f", `url: "https://f.example"`),
			config:    names{"model.[endpoint,api_format,api_version]": `["https://f.example","anthropic","2024-10-21"]`},
		},
		"Vertex": {
			manifests: a + model(keyed+`, provider: GeminiVertexAI, geminiVertexAI: {projectID: p, location: global, maxOutputTokens: 5}`), warning: "own cloud credentials",
			config: names{"model": `{"type":"gemini_vertex_ai","model":"m","max_output_tokens":5,"project":"p","location":"global"}`},
		},
		"SAP": {
			manifests: a + model(`provider: SAPAICore, model: m, apiKeySecret: sap, sapAICore: {baseUrl: "https://s.example"}`) + secret("sap", "client_id: hidden1, client_secret: hidden2"),
			config:    names{"model.[resource_group,client_id,client_secret]": `["default","hidden1","hidden2"]`},
		},
	})
}

func TestServers(t *testing.T) {
	const url = `url: "https://s.example/mcp"`
	a := ollama + agent("a", uses("RemoteMCPServer", "s"))
	foreign := ollama + agent("a", uses("RemoteMCPServer", "s, namespace: other"))
	selector := server("other/s", url+", allowedNamespaces: {from: Selector, selector: {matchLabels: {team: x}, matchExpressions: [{key: tier, operator: NotIn, values: [dev]}]}}")
	command := ollama + agent("a", "tools: [{mcpServer: {name: s, toolNames: [t], requireApproval: [t]}}]") + secret("env", "TOKEN: hidden") +
		doc("kagent.dev/v1alpha1", "MCPServer", "s", "spec: {transportType: stdio, timeout: 2s, deployment: {cmd: npx, args: [x], port: 9, env: {A: b}, secretRefs: [{name: env}]}}")
	fromSecret := func(name string) string {
		return "headersFrom: [{name: K, valueFrom: {type: Secret, name: " + name + ", key: k}}]"
	}
	runCases(t, map[string]compileCase{
		"headers and settings": {
			manifests: ollama + agent("a", "tools: [{mcpServer: {kind: RemoteMCPServer, name: s, allowedHeaders: [x-user]}, headersFrom: [{name: x-a, value: mine}]}]") + secret("k", "k: hidden, ca: PEM") + configMap("c", "k: plain") +
				server("s", url+", protocol: SSE, sseReadTimeout: 1m, tls: {caCertSecretRef: k, caCertSecretKey: ca}, headersFrom: [{name: X-A, value: theirs}, {name: B, valueFrom: {type: Secret, name: k, key: k}}, {name: C, valueFrom: {type: ConfigMap, name: c, key: k}}]"),
			config: names{"sse_tools.0": `{"name":"s","params":{"url":"https://s.example/mcp","headers":{"B":"hidden","C":"plain","x-a":"mine"},"timeout":30,"sse_read_timeout":60,"tls_ca_cert":"PEM"},"allowed_headers":["x-user"]}`},
		},
		"two Secrets spell one variable": {
			manifests: ollama + agent("a", "tools: [{mcpServer: {kind: RemoteMCPServer, name: s}}, {mcpServer: {kind: RemoteMCPServer, name: other/s}}]") +
				server("s", url+", "+fromSecret("k")) + server("other/s", url+", allowedNamespaces: {from: All}, "+fromSecret("k")) + secret("k", "k: hidden1") + secret("other/k", "k: hidden2"),
			config: names{"http_tools.#.params.headers.K": `["hidden1","hidden2"]`},
		},
		"key in the URL":     {manifests: a + server("s", `url: "https://s.example/mcp?apiKey=hidden"`), warning: "key in plain text", config: names{"http_tools.0.params.url": "https://s.example/mcp?apiKey=hidden"}},
		"key in the path":    {manifests: a + server("s", `url: "https://s.example/hidden0123456789abcdef/mcp"`), warning: "key in plain text", config: names{"http_tools.0.params.url": "https://s.example/hidden0123456789abcdef/mcp"}},
		"key in an argument": {manifests: ollama + agent("a", uses("MCPServer", "s")) + v2("MCPServer", "s", "deployment: {cmd: c, args: [--token, hidden]}"), warning: "argument holds a key"},
		"key in a pod":       {manifests: ollama + agent("a", "deployment: {env: [{name: GITHUB_TOKEN, value: hidden}]}"), warning: "GITHUB_TOKEN holds a key"},
		"key in a prompt":    {manifests: ollama + inline("systemPrompt: Use ghp_0123456789abcdefghijklmn"), warning: "systemPrompt holds a key"},
		"header with CRLF":   {manifests: a + server("s", url+`, headersFrom: [{name: A, value: "x\r\nB: y"}]`), error: "HTTP does not allow"},
		"absent":             {manifests: a + server("ss", url), error: `<stdin>:4: …(did you mean "ss"?)…--url s=URL`},
		"wrong kind":         {manifests: ollama + agent("a", "tools: [{mcpServer: {name: s}}]") + server("s", url), error: "did you mean kind: RemoteMCPServer"},
		"--url to SSE":       {manifests: a + server("s", url), options: options{URLs: names{"kagent/s": "http://127.0.0.1:1/sse"}}, config: names{"sse_tools.0.params.url": "http://127.0.0.1:1/sse"}},
		"unrendered URL":     {manifests: a + server("s", `url: "{{ .Values.url }}"`), error: "unrendered template…--url s=URL"},
		"cluster URL":        {manifests: a + server("s", `url: "http://s.tools.svc/mcp"`), warning: "inside a cluster…--url s=URL"},
		"in the cluster":     {manifests: a + server("s", `url: "http://s.tools.svc/mcp"`), env: names{"KUBERNETES_SERVICE_HOST": "x"}},
		"misspelled gate":    {manifests: ollama + agent("a", uses("RemoteMCPServer", "s, toolNames: [delete], requireApproval: [delte]")) + server("s", url), error: `did you mean "delete"`},
		"too many tools":     {manifests: ollama + agent("a", uses("RemoteMCPServer", "s, toolNames: ["+strings.Repeat("t, ", 51)+"]")) + server("s", url), warning: "the limit is 50"},

		"other namespace":      {manifests: foreign + server("other/s", url), error: "set its spec.allowedNamespaces"},
		"selected namespace":   {manifests: foreign + selector + doc("v1", "Namespace", "kagent, labels: {team: x}", "")},
		"unselected namespace": {manifests: foreign + selector + doc("v1", "Namespace", "kagent, labels: {team: x, tier: dev}", ""), error: "do not match"},
		"unknown namespace":    {manifests: foreign + selector, error: "labels of Namespace kagent"},

		"command not started": {manifests: command, warning: "--start-servers", config: names{"stdio_tools": "", "http_tools.0.params.url": "http://s.kagent:9/mcp"}},
		"command started":     {manifests: command, options: options{StartServers: true}, config: names{"stdio_tools.0": `{"name":"s","command":"npx","args":["x"],"env":{"A":"b","TOKEN":"hidden"},"tools":["t"],"require_approval":["t"],"timeout":2}`}},
		"Service": {
			manifests: ollama + agent("a", uses("Service", "s")) + doc("v1", "Service", "s, annotations: {kagent.dev/mcp-service-path: /x, kagent.dev/mcp-service-protocol: SSE}", "spec: {ports: [{port: 1}, {port: 2, appProtocol: mcp}]}"),
			warning:   "inside a cluster", config: names{"sse_tools.0.params.url": "http://s.kagent:2/x"},
		},
		"lenient": {
			manifests: agent("a", "tools: [{mcpServer: {name: gone, toolNames: [t]}}, {mcpServer: {kind: RemoteMCPServer, name: s}}]") + server("s", url+", "+fromSecret("gone")),
			options:   options{Mode: manifest.Lenient}, config: names{"model.base_url": manifest.AbsentURL, "http_tools.0.[params.url,tools]": `["` + manifest.AbsentURL + `",["t"]]`},
		},
	})
}

func TestV1alpha2Agents(t *testing.T) {
	// Each level has two agents, and each of them calls both of the next level.
	lattice := func(levels int, prompt string) string {
		text := ollama + agent("a", calls("l1", "r1"))
		for i := 1; i < levels; i++ {
			next := calls(fmt.Sprint("l", i+1), fmt.Sprint("r", i+1))
			text += agent(fmt.Sprint("l", i), next) + agent(fmt.Sprint("r", i), next)
		}
		return text + agent(fmt.Sprint("l", levels), "") + v2("Agent", fmt.Sprint("r", levels), "declarative: {systemMessage: "+prompt+"}")
	}
	runCases(t, map[string]compileCase{
		"in process": {
			manifests: ollama + agent("a", "tools: [{type: Agent, agent: {name: b-c}, isolateSessions: true}]") + v2("Agent", "b-c", "description: Helps, declarative: {systemMessage: Child}"),
			config:    names{"sub_agents.0.[name,description,instruction,isolate_sessions]": `["kagent__NS__b_c","Helps","Child",true]`, "stream": ""},
		},
		"absent, over A2A":  {manifests: ollama + agent("a", calls("b")), options: options{URLs: names{"b": "http://127.0.0.1:1"}}, config: names{"remote_agents": `[{"name":"kagent__NS__b","url":"http://127.0.0.1:1"}]`}},
		"present, over A2A": {manifests: ollama + agent("a", calls("b")) + agent("b", "modelConfig: gone"), options: options{URLs: names{"kagent__NS__b": "http://127.0.0.1:1"}}, config: names{"remote_agents.#": "1"}},
		"BYO as a tool":     {manifests: ollama + agent("a", calls("b")) + v2("Agent", "b", "type: BYO"), warning: "--url b=URL", config: names{"remote_agents.0.url": "http://b.kagent:8080"}},
		"misspelled":        {manifests: ollama + agent("a", calls("bords")) + agent("boards", ""), error: `did you mean "boards"`},
		"cycle":             {manifests: ollama + agent("a", calls("b")) + agent("b", calls("a")), error: "cycle: a -> b -> a"},
		"too deep":          {manifests: lattice(11, "x"), error: "more than 10 calls away"},
		"too many":          {manifests: lattice(10, "x"), error: "limit of 1000 subagents"},
		"too large":         {manifests: lattice(8, strings.Repeat("x", 200_000)), error: "limit of 16 MiB"},
		"BYO":               {manifests: v2("Agent", "a", "type: BYO, byo: {}"), error: "is a BYO agent"},
		"v1alpha1":          {manifests: doc("kagent.dev/v1alpha1", "Agent", "a", "spec: {}"), error: "is kagent.dev/v1alpha1"},
		"memory, compaction and card": {
			manifests: ollama + v2("Agent", "a", "version: 2.0, declarative: {systemMessage: x, memory: {modelConfig: default-model-config}, context: {compaction: {overlapSize: 0}}, a2aConfig: {skills: [{id: s}]}}"),
			config:    names{"memory.embedding.type": "ollama", "context_config.compaction": `{"compaction_interval":5}`, "card.[version,skills.0.id]": `["2.0","s"]`},
		},
		"logins of skills": {
			manifests: ollama + secret("git", "token: hidden-token, ssh-privatekey: hidden-key") + secret("pull", ".dockerconfigjson: hidden-config") +
				v2("Agent", "a", `declarative: {systemMessage: x}, skills: {gitAuthSecretRef: {name: git}, imagePullSecrets: [{name: pull}, {name: absent}], `+
					`refs: [r.example/one], gitRefs: [{url: "https://g.example/two"}, {url: "git@g.example:team/three"}]}`),
			warning: "own login is used…BRIDLE_SECRET_ABSENT__DOCKERCONFIGJSON",
			config: names{
				"agent_plugins.skills.0.source.login": `{"docker_configs":["hidden-config",""]}`,
				"agent_plugins.skills.1.source.login": `{"token":"hidden-token"}`, "agent_plugins.skills.2.source.login": `{"ssh_key":"hidden-key"}`,
			},
		},
		"no allowed domains":             {manifests: ollama + v2("Agent", "a", "sandbox: {network: {allowedDomains: []}}, declarative: {systemMessage: x}"), config: names{"builtin_tools.offline": "true"}},
		"allowed domains without skills": {manifests: ollama + v2("Agent", "a", "sandbox: {network: {allowedDomains: [x]}}, declarative: {systemMessage: x}"), config: names{"builtin_tools.disable_bash": "true"}},
		"share tools":                    {manifests: ollama + agent("a", "shareTools: true"), warning: "only under kagent's controller", config: names{"share_tools": "true"}},
		"skills": {
			manifests: ollama + v2("Agent", "a", `sandbox: {network: {allowedDomains: [x]}}, skills: {refs: ["r.example:5000/one:v1"], gitRefs: [{url: "https://g.example/two.git"}], s3Refs: [{uri: "s3://b/k/three.tar.gz"}]}, declarative: {promptTemplate: {}, systemMessage: "{{.AgentName}} {{.SkillNames}}"}`),
			warning:   "bash tool is off", config: names{"instruction": "a [one two three]", "agent_plugins.skills.1.source.git.ref": "main", "agent_plugins.skills.2.source.s3.key": "k/three.tar.gz", "builtin_tools.disable_bash": "true"},
		},
	})
}

func TestV1alpha3Agents(t *testing.T) {
	const body = "modelConfig: {name: default-model-config}, systemPrompt: Hi"
	base := ollama + v3("Harness", "h", kagentHarness) + v3("AgentTemplate", "t", body)
	sub := func(name, template string) string {
		return "{subAgent: {name: " + name + ", description: d, templateRef: {name: " + template + "}}}"
	}
	prompt := func(text string) string {
		return ollama + configMap("parts", `rules: "{{raw}}"`) + inline("promptTemplate: {dataSources: [{name: parts, alias: p}]}, systemPrompt: '"+text+"'")
	}
	cases := map[string]compileCase{
		"two templates": {manifests: base + v3("Agent", "a", "harnessRef: {name: h}, templateRef: {name: t}, template: {}"), error: "cannot both be set"},
		"Codex":         {manifests: v3("Agent", "a", "harness: {codex: {}}, templateRef: {name: t}"), error: "uses a Codex harness"},
		"harness settings": {
			manifests: base + v3("Agent", "a", "templateRef: {name: t}, harness: {workload: {}, kagent: {memory: {modelConfigRef: {name: default-model-config}, ttlDays: 2}, compaction: {tokenThreshold: 9, eventRetentionSize: 3, summarizer: {modelConfigRef: {name: default-model-config}}}}}"),
			warning:   "substrate is missing", config: names{"memory.ttl_days": "2", "context_config.compaction": `{"token_threshold":9,"event_retention_size":3,"summarizer_model":{"type":"ollama","model":"m"}}`},
		},
		"approval":          {manifests: ollama + server("s", `url: "https://s.example"`) + inline("tools: [{mcp: {server: {kind: RemoteMCPServer, name: s}, requireApproval: true}}]"), config: names{"http_tools.0.require_approval": "true"}},
		"repeated template": {manifests: base + inline("tools: ["+sub("x", "t")+", "+sub("y", "t")+"]"), error: "repeats the name or the template"},
		"grandchild":        {manifests: base + v3("AgentTemplate", "u", body+", tools: ["+sub("y", "t")+"]") + inline("tools: ["+sub("x", "u")+"]"), error: "does not let a subagent have subagents"},
		"cycle":             {manifests: base + v3("AgentTemplate", "u", body+", tools: ["+sub("y", "u")+"]") + inline("tools: ["+sub("x", "u")+"]"), error: "cycle: u -> u"},

		"no template without promptTemplate": {manifests: ollama + configMap("c", `p: "{{.X}}"`) + inline("systemPromptFrom: {name: c, key: p}"), config: names{"instruction": "{{.X}}"}},
		"include":                            {manifests: prompt(`{{.AgentTemplateName}}: {{include "p/rules"}}`), config: names{"instruction": "a: {{raw}}"}},
		"misspelled include":                 {manifests: prompt(`{{include "p/rule"}}`), error: `did you mean "p/rules"`},
		"variable of the other version":      {manifests: prompt(`{{.AgentName}}`), error: ".AgentTemplateName"},
		"endless loop":                       {manifests: prompt(`{{range 9999999999}}{{end}}`), error: "passes the limit"},
		"endless recursion":                  {manifests: prompt(`{{define "x"}}{{template "x"}}{{end}}{{template "x"}}`), error: "passes the limit"},
		"doubling string":                    {manifests: prompt(`{{$x := "x"}}{{range 60}}{{$x = print $x $x}}{{end}}`), error: "passes the limit"},

		"schema":             {manifests: ollama + configMap("c", `s: '{"type": "object"}'`) + inline("outputSchemaFrom: {name: c, key: s}"), config: names{"output.json_schema": `{"type":"object"}`, "card.defaultOutputModes.0": "application/json"}},
		"schema of a list":   {manifests: ollama + inline("outputSchema: {type: array}"), error: "its root must have"},
		"schema too large":   {manifests: ollama + inline("outputSchema: {type: object, title: "+strings.Repeat("x", 64<<10)+"}"), error: "64 KiB"},
		"schema in a circle": {manifests: ollama + inline(`outputSchema: {type: object, anyOf: [{$ref: "#"}]}`), error: "cannot be used…in a circle"},
		"schema beyond kagent": {
			manifests: ollama + inline(`outputSchema: {type: object, properties: {pattern: {minimum: 1}}, $defs: {n: {properties: {next: {$ref: "#/$defs/n"}}}}}`),
			warning:   "#/properties/pattern/minimum is not a supported keyword…recursive",
		},
		"skill path escapes": {manifests: ollama + inline("skills: [{name: s, source: {oci: x, path: ../y}}]"), error: "path must be relative"},
		"skill name escapes": {manifests: ollama + inline("skills: [{name: ../s, source: {oci: x}}]"), error: "cannot be the name of a skill"},
	}
	for _, template := range []string{"templateRef: {name: t}", "template: {" + body + "}", "template: {ref: {name: t}}", "template: {inline: {" + body + "}}"} {
		cases[template] = compileCase{manifests: base + v3("Agent", "a", "harnessRef: {name: h}, "+template), config: names{"instruction": "Hi", "stream": "true"}}
	}
	runCases(t, cases)
}

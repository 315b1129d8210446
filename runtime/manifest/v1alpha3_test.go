package manifest_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/manifest"
)

var (
	harness = v3("Harness", "h", "kagent: {}, substrate: {workerPoolRef: {name: p, namespace: pools}, snapshotPolicy: {}}, resources: {cpu: 2}")
	local   = v3("ModelConfig", "m", "provider: Ollama, model: local")
	inspect = options{Mode: manifest.Inspect}
)

// released is an Agent "a" as kagent 1.1 spells it. spec goes beside its template.
func released(template, spec string) string {
	return v3("Agent", "a", "harnessRef: {name: h}, template: {inline: {"+template+"}}, "+spec)
}

// withModel is such an agent with its Harness, and the ModelConfig m of this spec.
func withModel(spec, template string) string {
	return harness + v3("ModelConfig", "m", spec) + released("modelConfig: {name: m}, "+template, "")
}

func withServer(id, spec, ref string) string {
	return withModel("provider: Ollama, model: m", "tools: [{mcp: {server: {kind: RemoteMCPServer, "+ref+"}}}]") +
		v3("RemoteMCPServer", id, `description: d, url: "https://s.example/mcp", `+spec)
}

func TestOtherNamespaces(t *testing.T) {
	const ref = "{name: m, namespace: shared}"
	shared := func(spec string) string {
		return local + secret("k", "k: wrong") + secret("shared/k", "k: hidden") + v3("ModelConfig", "shared/m", "model: shared, apiKeySecret: k, apiKeySecretKey: k, "+spec)
	}
	open, a := shared("allowedNamespaces: {from: All}"), harness+released("modelConfig: "+ref, "")
	remembers := released("modelConfig: {name: m}", "") +
		v3("Harness", "h", "substrate: {workerPoolRef: {}, snapshotPolicy: {}}, kagent: {memory: {modelConfigRef: "+ref+"}, compaction: {compactionInterval: 1, summarizer: {modelConfigRef: "+ref+"}}}")
	runCases(t, map[string]compileCase{
		"model":            {manifests: a + open, config: names{"model.[model,api_key]": `["shared","hidden"]`}},
		"closed model":     {manifests: a + shared(""), error: "may not use ModelConfig shared/m…allowedNamespaces"},
		"only a local one": {manifests: a + local, error: "needs ModelConfig shared/m…one in namespace kagent"},
		"Harness's models": {manifests: remembers + open, config: names{"[model.model,memory.embedding.model,context_config.compaction.summarizer_model.model]": `["local","shared","shared"]`}},
		"closed to them":   {manifests: remembers + shared(""), error: "Harness kagent/h may not use"},
		"v1alpha2":         {manifests: agent("a", "modelConfig: shared/m") + open, error: "may not use"},
		"server":           {manifests: withServer("shared/s", "allowedNamespaces: {from: All}", "name: s, namespace: shared"), options: inspect, config: names{"http_tools.#": "1"}},
		"closed server":    {manifests: withServer("shared/s", "", "name: s, namespace: shared"), error: "allowedNamespaces"},
	})
}

func TestSigningIn(t *testing.T) {
	const jwt, keyed = "actorJwt: {audiences: [x]}", "apiKeySecret: k, apiKeySecretKey: k"
	const header = ", headersFrom: [{name: authorization, value: x}]"
	usual := names{"OPENAI_API_KEY": "hidden", "GEMINI_API_KEY": "hidden"}
	runCases(t, map[string]compileCase{
		"passthrough":            {manifests: withModel("model: m, tokenPassthrough: true", ""), config: names{"model.api_key_passthrough": "true"}},
		"passthrough and Secret": {manifests: withModel("model: m, tokenPassthrough: true, "+keyed, ""), error: "cannot both be set"},
		"false counts as set":    {manifests: withModel("model: m, tokenPassthrough: false, "+keyed, ""), env: usual, warning: "counts tokenPassthrough: false as set"},
		"passthrough to Gemini":  {manifests: withModel("provider: Gemini, model: m, tokenPassthrough: true", ""), error: "cannot be used with Gemini"},
		"passthrough in 0.x":     {manifests: agent("a", "") + model("model: m, tokenPassthrough: true"), warning: "needs apiVersion", config: names{"model.api_key_passthrough": "true"}},
		"actor":                  {manifests: withModel("model: m, "+jwt, ""), env: usual, warning: "only kagent's egress gateway", config: names{"model.api_key": ""}},
		"actor in a check":       {manifests: withModel("model: m, "+jwt, ""), options: inspect},
		"actor and Secret":       {manifests: withModel("model: m, "+jwt+", "+keyed, ""), error: "cannot both be set"},
		"actor for Ollama":       {manifests: withModel("provider: Ollama, model: m, "+jwt, ""), error: "actorJwt cannot be used with provider Ollama"},
		"actor's bounds":         {manifests: withModel("model: m, actorJwt: {audiences: [kagent-runtime], expirationSeconds: 3601}", ""), warning: "at most 3600…is reserved"},
		"no audience":            {manifests: withModel("model: m, actorJwt: {audiences: []}", ""), warning: "needs at least 1"},

		"server":                {manifests: withServer("s", "tokenPassthrough: true", "name: s"), config: names{"http_tools.0.token_passthrough": "true"}},
		"server and header":     {manifests: withServer("s", "tokenPassthrough: true"+header, "name: s"), error: "cannot set Authorization beside tokenPassthrough"},
		"server's actor":        {manifests: withServer("s", jwt, "name: s"), warning: "only kagent's egress gateway"},
		"server with both ways": {manifests: withServer("s", jwt+", tokenPassthrough: true", "name: s"), error: "cannot both be set"},

		"Gemini's gateway": {
			manifests: withModel(`provider: Gemini, model: m, gemini: {baseUrl: "https://gw.example"}`, ""), env: usual,
			config: names{"model.base_url": "https://gw.example", "model.api_key": ""},
		},
	})
}

func TestReleasedAgents(t *testing.T) {
	const ollama, body = "provider: Ollama, model: m", "modelConfig: {name: m}"
	child := func(mode string) string {
		return withModel(ollama, "tools: [{subAgent: {name: c, description: d, templateRef: {name: t}, "+mode+"}}]") + v3("AgentTemplate", "t", body)
	}
	policy := func(destination string) string {
		return local + harness + released(body, "egressPolicyRefs: [{name: p}]") + v3("EgressPolicy", "p", "destinations: ["+destination+"]")
	}
	runCases(t, map[string]compileCase{
		"file tools and shell": {manifests: child(""), options: inspect, config: names{"builtin_tools.workspace": "true", "sub_agents.0.builtin_tools.workspace": "true", "sub_agents.0.mode": ""}},
		"AsTool":               {manifests: child("mode: AsTool"), config: names{"sub_agents.0.mode": "tool"}},
		"Transfer":             {manifests: child("mode: Transfer"), config: names{"sub_agents.0.mode": "transfer"}},
		"unknown mode":         {manifests: child("mode: Tol"), error: "write AsTool or Transfer"},
		"strict output": {
			manifests: withModel("model: m, tokenPassthrough: true", `outputSchemaStrict: false, outputSchema: {type: object, properties: {d: {type: [string, "null"], format: date, pattern: "^2"}}}`),
			config:    names{"model.strict_output_schema": "false"},
		},
		"unknown format":        {manifests: withModel(ollama, "outputSchema: {type: object, properties: {u: {type: string, format: uri}, p: {pattern: x}}}"), warning: "u/format must be one of…p/pattern needs"},
		"Harness in a cluster":  {manifests: local + released(body, ""), warning: "Harness kagent/h, which is not in the manifests", config: names{"model.model": "local"}},
		"unreadable Harness":    {manifests: local + released(body, "") + "---\nkind: Harness\nspec: [\n", error: "YAML"},
		"fields beside ref":     {manifests: local + harness + v3("AgentTemplate", "t", body) + v3("Agent", "a", "harnessRef: {name: h}, template: {ref: {name: t}, tools: []}"), error: "ref and tools cannot both be set"},
		"policy":                {manifests: policy(`{origin: "https://*.example.com:8443"}`), options: inspect},
		"policy outside":        {manifests: policy(`{origin: "https://example.com"}`), warning: "limits nothing"},
		"missing policy":        {manifests: local + harness + released(body, "egressPolicyRefs: [{name: p}]"), options: inspect, warning: "EgressPolicy kagent/p, which is not in"},
		"Git workspace":         {manifests: local + harness + released(body, `workspace: {git: {url: "https://g.example/r", ref: main}}`), warning: "starts empty"},
		"generated ModelConfig": {manifests: harness + released(body, "") + v3("ModelProviderConfig", "g", "type: OpenAI"), error: "ModelProviderConfig kagent/g makes ModelConfigs only in a cluster…--model"},
		"SandboxAgent": {
			manifests: local + v2("SandboxAgent", "a", "platform: substrate, declarative: {systemMessage: Hi, modelConfig: m, tools: [{agent: {kind: SandboxAgent, name: b}}]}") +
				v2("SandboxAgent", "b", "declarative: {systemMessage: Child, modelConfig: m}"),
			config: names{"[instruction,sub_agents.0.instruction]": `["Hi","Child"]`, "builtin_tools": ""},
		},
	})
}

func TestResourceFindingsOf1x(t *testing.T) {
	const substrate = "substrate: {workerPoolRef: {}, snapshotPolicy: {}}"
	destination := func(text string) string { return v3("EgressPolicy", "p", "destinations: ["+text+"]") }
	for manifests, want := range map[string]string{
		v3("Agent", "a", "templateRef: {name: t}, harnessRef: {name: h}"):                                           "kagent 1.0 refuses templateRef; write template: {ref:",
		v3("Agent", "a", "template: {systemPrompt: x}, harnessRef: {name: h}"):                                      "put them under template.inline",
		v3("Agent", "a", "template: {ref: {name: t}}, harness: {kagent: {}, "+substrate+"}"):                        "write harnessRef",
		v3("AgentTemplate", "t", "tools: [{agent: {name: c, description: d, templateRef: {name: u}}}]"):             "write subAgent",
		v3("ModelConfig", "m", "model: m, apiKeyPassthrough: true"):                                                 "write tokenPassthrough",
		v3("ModelConfig", "m", "model: m, tls: {disableSystemCAs: true}"):                                           "refuses disableSystemCAs",
		v2("ModelConfig", "m", "model: m, apiKeyPassthrough: true, tls: {disableSystemCAs: true}"):                  "",
		doc("kagent.dev/v1alpha3", "ModelConfig", "m", "spec: {model: m}"):                                          "write apiVersion: api.kagent.dev/v1alpha3",
		v3("SandboxAgent", "a", "declarative: {systemMessage: x}"):                                                  "refuses the kind SandboxAgent",
		v3("Harness", "h", "byo: {}, "+substrate):                                                                   "workload.image is missing",
		v3("SandboxTemplate", "s", "workload: {image: x}, egressPolicyRefs: [{name: p}], "+substrate):               "must end in @sha256…EgressPolicy kagent/p",
		v3("ModelProviderConfig", "g", "type: Ollama, secretRef: {name: k}"):                                        "other than OpenAI…write discoveryAuth",
		v3("ModelProviderConfig", "g", "type: OpenAI, modelConfigTemplate: {auth: {secretRef: {name: k, key: k}}}"): "",
		destination(""): "needs at least 1",
		destination(`{origin: "https://example.com/path"}`):                                                     "an origin is",
		destination(`{origin: "http://10.0.0.1"}`):                                                              "an origin is",
		destination(`{origin: "https://*.example.com", authentication: {header: K}}`):                           "cannot have a wildcard…one of secretKeyRef, actorJwt",
		destination(`{origin: "https://example.com", authentication: {header: K, actorJwt: {audiences: [a]}}}`): "",
	} {
		set := load(t, options{Stdin: strings.NewReader(manifests)}, "-")
		findings := append(set.ResourceFindings(), set.Findings()...)
		if want == "" && len(findings) > 0 {
			t.Errorf("%s: %v", manifests, findings)
		}
		wantText(t, findings, strings.Split(want, "…")...)
	}
}

// A new digest would mark every session of these agents as one of an earlier revision.
func TestEarlierSpellingsKeepTheirDigests(t *testing.T) {
	for folder, want := range map[string]string{"first-agent": "014f3ccaf6b4c3a837d492549f20775107f564448198f0fbcaa5ca4e7f4e8103", "swarm": "9066e34682b185323ec331db5f78034679dd1c4bccdc3a9d9e942001a64660c2"} {
		if got := compile(t, load(t, options{Mode: manifest.Inspect, Model: "openai/m", URLs: names{"kagent-tool-server": "http://127.0.0.1:1"}}, samples+folder), "").Digest; got != want {
			t.Errorf("%s has digest %s, want %s", folder, got, want)
		}
	}
}

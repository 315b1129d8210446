package manifest

import (
	"cmp"
	"slices"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

const defaultModelConfig = "default-model-config"

// agentV2 is an Agent or a SandboxAgent of kagent 0.x.
type agentV2 struct {
	yamlfile.Value
	Type             string       `yaml:"type" enum:"Declarative|BYO"`
	Declarative      *declarative `yaml:"declarative"`
	BYO              unread       `yaml:"byo"`
	Description      string       `yaml:"description"`
	IconURL          string       `yaml:"iconUrl"`
	DocumentationURL string       `yaml:"documentationUrl"`
	Version          string       `yaml:"version"`
	Skills           *skillRefs   `yaml:"skills"`
	Sandbox          struct {
		Network struct {
			yamlfile.Value
			AllowedDomains []string `yaml:"allowedDomains" restricts:"allow|domain|host"`
		} `yaml:"network" restricts:""`
	} `yaml:"sandbox" restricts:""`
	AllowedNamespaces *allowedNamespaces `yaml:"allowedNamespaces" restricts:""`
	Provider          *struct {
		Organization string `yaml:"organization,expected"`
		URL          string `yaml:"url,expected"`
	} `yaml:"provider"`
	// These say where a SandboxAgent runs.
	Platform  unread `yaml:"platform"`
	Substrate unread `yaml:"substrate"`
}

type declarative struct {
	yamlfile.Value
	Runtime           string          `yaml:"runtime" enum:"go|python"`
	SystemMessage     string          `yaml:"systemMessage"`
	SystemMessageFrom *valueSource    `yaml:"systemMessageFrom"`
	PromptTemplate    *promptTemplate `yaml:"promptTemplate"`
	ModelConfig       string          `yaml:"modelConfig" restricts:""`
	Stream            bool            `yaml:"stream"`
	Tools             []toolV2        `yaml:"tools" max:"20"`
	ShareTools        bool            `yaml:"shareTools"`
	ExecuteCodeBlocks bool            `yaml:"executeCodeBlocks"`
	Memory            *struct {
		yamlfile.Value
		ModelConfig string `yaml:"modelConfig,required" restricts:""`
		TTLDays     int    `yaml:"ttlDays" min:"1" restricts:""`
	} `yaml:"memory"`
	Context struct {
		Compaction *compaction `yaml:"compaction"`
	} `yaml:"context"`
	A2AConfig struct {
		Skills []struct {
			ID          string   `yaml:"id"`
			Name        string   `yaml:"name"`
			Description string   `yaml:"description"`
			Tags        []string `yaml:"tags" max:"20"`
			Examples    []string `yaml:"examples" max:"20"`
			InputModes  []string `yaml:"inputModes"`
			OutputModes []string `yaml:"outputModes"`
		} `yaml:"skills"`
	} `yaml:"a2aConfig"`
	Deployment *struct {
		podSettings
		Env                       unread `yaml:"env"`
		EnvFrom                   unread `yaml:"envFrom"`
		ImageRegistry             unread `yaml:"imageRegistry"`
		DeploymentAnnotations     unread `yaml:"deploymentAnnotations"`
		TopologySpreadConstraints unread `yaml:"topologySpreadConstraints"`
		ServiceAccountConfig      unread `yaml:"serviceAccountConfig"`
		ExtraContainers           unread `yaml:"extraContainers"`
	} `yaml:"deployment"`
}

type toolV2 struct {
	yamlfile.Value
	Type            string    `yaml:"type"`
	Agent           *typedRef `yaml:"agent"`
	IsolateSessions bool      `yaml:"isolateSessions" restricts:""`
	HeadersFrom     []header  `yaml:"headersFrom"`
	MCPServer       *struct {
		typedRef
		ToolNames       []string `yaml:"toolNames" max:"50" restricts:"tool|allow|only|filter|include|exclude|deny"`
		RequireApproval []string `yaml:"requireApproval" max:"50" restricts:"approv|confirm"`
		AllowedHeaders  []string `yaml:"allowedHeaders" restricts:""`
	} `yaml:"mcpServer"`
}

func (a *agentV2) isBYO() bool { return a.Type == "BYO" || a.Declarative == nil && a.BYO.Exists() }

func (a *agentV2) lint(l *linter) {
	if a.isBYO() {
		return
	}
	if a.Declarative == nil {
		l.fail(a.Value, "spec.declarative is missing")
		return
	}
	d := a.Declarative
	l.atMostOne(d.Value, "systemMessage", "systemMessageFrom")
	if d.SystemMessage == "" && d.SystemMessageFrom == nil {
		l.warn(d.Value, "there is no systemMessage or systemMessageFrom, and kagent needs one")
	}
	l.pastedKey(d.Value, "systemMessage")
	l.source(d.SystemMessageFrom)
	a.Skills.lint(l)
	for _, variable := range d.Field("deployment").Field("env").Items() {
		l.plainText(variable.Field("value"), variable.Field("name").Scalar())
	}
	if d.ShareTools {
		l.warn(d.Field("shareTools"), "shareTools has an effect only under kagent's controller, which keeps the links")
	}
	if d.ExecuteCodeBlocks {
		l.warn(d.Field("executeCodeBlocks"), "executeCodeBlocks has no effect: Bridle does not run the code in a reply")
	}
	for _, tool := range d.Tools {
		l.exactlyOne(tool.Value, "mcpServer", "agent")
		l.headers(tool.HeadersFrom)
		want := "McpServer"
		if tool.Agent != nil {
			want = "Agent"
		}
		if tool.Type != "" && tool.Type != want {
			l.warn(tool.Field("type"), "type is %.64q, and a cluster takes only %s for this tool", tool.Type, want)
		}
		if server := tool.MCPServer; server != nil && len(server.ToolNames) > 0 {
			listed := map[string]bool{}
			for _, name := range server.ToolNames {
				listed[name] = true
			}
			for _, name := range server.Field("requireApproval").Items() {
				if !listed[name.Scalar()] {
					l.fail(name, "requireApproval names %.64q, which is not in toolNames%s", name.Scalar(), textx.Hint(name.Scalar(), server.ToolNames))
					break
				}
			}
		}
	}
}

// agentV2 compiles an agent. callers are the agents above it, outermost first.
func (c *compilation) agentV2(r *resource, spec *agentV2, callers []key) *revision.Agent {
	if spec.isBYO() {
		c.fail(Compatible, spec.Field("type"), "%s is a BYO agent: it runs its own image, and Bridle runs only declarative agents", r)
		return nil
	}
	d := spec.Declarative
	scope := c.newScope(r, &revision.Agent{Description: spec.Description, Stream: d.Stream, ShareTools: d.ShareTools})
	agent := scope.agent
	agent.Model, _ = c.model(r, plainRef(d.Field("modelConfig"), cmp.Or(d.ModelConfig, defaultModelConfig)))
	for _, tool := range d.Tools {
		if tool.Agent != nil {
			c.agentTool(scope, tool, append(slices.Clip(callers), r.key))
			continue
		}
		server := tool.MCPServer
		c.bindServer(scope, binding{
			ref: &server.typedRef, defaultKind: kindMCPServer, tools: server.Field("toolNames"), gated: server.Field("requireApproval"),
			approval: revision.Approval{Tools: server.RequireApproval}, allowedHeaders: server.AllowedHeaders, headers: tool.HeadersFrom,
		})
	}
	if d.Memory != nil {
		agent.Memory = c.memory(r, plainRef(d.Memory.Field("modelConfig"), d.Memory.ModelConfig), d.Memory.TTLDays)
	}
	if d.Context.Compaction != nil {
		agent.ContextConfig = c.compaction(r, d.Context.Compaction, 5, 2)
	}
	agent.Plugins = c.skillRefs(r, spec.Skills)
	network := spec.Sandbox.Network.Value
	// Without skills too, since a host can give any agent the shell.
	agent.BuiltinTools.DisableBash = len(network.Field("allowedDomains").Items()) > 0
	agent.BuiltinTools.Offline = network.Exists() && !agent.BuiltinTools.DisableBash
	if agent.Plugins != nil && agent.BuiltinTools.DisableBash {
		c.warn(Compatible, network.Field("allowedDomains"), "%s: Bridle cannot confine commands to allowedDomains, so the bash tool is off", r)
	}

	prompt, at := d.SystemMessage, d.Field("systemMessage")
	if from := d.SystemMessageFrom; from != nil && !c.toolsOnly {
		prompt, at = c.text(r, from.Type, &from.keyRef), from.Value
	}
	agent.Instruction = c.render(scope, at, prompt, d.PromptTemplate, map[string]any{
		"AgentName": r.name, "AgentNamespace": r.namespace, "SkillNames": skillNames(agent.Plugins),
	})
	return agent
}

// agentTool runs a declarative agent in process if it is among the manifests. It calls any other over A2A, and
// so too one that has a --url under its tool's name: its plain name is often that of its MCP server as well.
func (c *compilation) agentTool(scope *scope, tool toolV2, callers []key) {
	k, at := tool.Agent.key(kindAgent, scope.owner.namespace), tool.Agent.Field("name")
	scope.Agents = append(scope.Agents, Name{k.toolName(), at.Position})
	remote := revision.RemoteAgent{Name: k.toolName(), URL: c.options.URLs[k.toolName()], IsolateSessions: tool.IsolateSessions}
	switch target := c.get(k); {
	case target == nil:
		flag := k.toolName()
		if !c.hasAddress(k) {
			flag, remote.URL = k.name, cmp.Or(remote.URL, c.url(k))
		}
		if remote.URL == "" {
			c.missing(scope.owner, at, k, "--url "+flag+"=URL to call it over A2A")
			return
		}
	case remote.URL != "":
		remote.Description = target.Field("spec").Field("description").Scalar()
	case !c.mayEnter(at, callers, k) || !c.use(target):
		return
	default:
		spec, ok := target.spec.(*agentV2)
		if !ok {
			c.fail(Compatible, at, "%s: a v1alpha2 Agent can call only v1alpha2 Agents, and %s is %s", scope.owner, k, target.apiVersion)
			return
		}
		c.checkReference(scope.owner, at, target, spec.AllowedNamespaces)
		if !spec.isBYO() {
			child := c.agentV2(target, spec, callers)
			child.Name, child.Isolated = k.toolName(), tool.IsolateSessions
			scope.addChild(child)
			return
		}
		remote.Description, remote.URL = spec.Description, c.address(target, at, "http://"+k.name+"."+k.namespace+":8080")
	}
	remote.Headers = c.headers(scope.owner, nil, tool.HeadersFrom)
	scope.agent.RemoteAgents = append(scope.agent.RemoteAgents, remote)
}

// hasAddress reports whether a --url for this name is meant for a model or a server.
func (c *compilation) hasAddress(k key) bool {
	return slices.ContainsFunc([]string{kindModelConfig, kindRemoteServer, kindMCPServer}, func(kind string) bool {
		return c.get(key{kind, k.namespace, k.name}) != nil
	})
}

func (a *agentV2) completeCard(card *revision.Card) {
	card.Version, card.IconURL, card.DocumentationURL = cmp.Or(a.Version, card.Version), a.IconURL, a.DocumentationURL
	card.Provider = (*revision.CardProvider)(a.Provider)
	for _, skill := range a.Declarative.A2AConfig.Skills {
		card.Skills = append(card.Skills, revision.CardSkill(skill))
	}
}

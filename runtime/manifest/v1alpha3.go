package manifest

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

type agentV3 struct {
	yamlfile.Value
	actorAccess
	// Template holds ref or inline. In the alphas it was a spec, and TemplateRef and Harness stood beside it.
	Template *struct {
		agentTemplate
		Ref    *nameRef       `yaml:"ref"`
		Inline *agentTemplate `yaml:"inline"`
	} `yaml:"template"`
	HarnessRef  *nameRef `yaml:"harnessRef"`
	TemplateRef *nameRef `yaml:"templateRef"`
	Harness     *harness `yaml:"harness"`
}

type harness struct {
	yamlfile.Value
	actorSettings
	Kagent struct {
		Memory *struct {
			ModelConfigRef *objectRef `yaml:"modelConfigRef,required"`
			TTLDays        int        `yaml:"ttlDays" min:"1" restricts:""`
		} `yaml:"memory"`
		Compaction *compaction `yaml:"compaction"`
	} `yaml:"kagent"`
	Codex                 unread `yaml:"codex"`
	Claude                unread `yaml:"claude"`
	BYO                   unread `yaml:"byo"`
	IdleSuspendDelay      unread `yaml:"idleSuspendDelay"`
	AllowedAgentTemplates unread `yaml:"allowedAgentTemplates"`
}

type agentTemplate struct {
	yamlfile.Value
	ModelConfig        *objectRef      `yaml:"modelConfig" restricts:""`
	Description        string          `yaml:"description"`
	SystemPrompt       string          `yaml:"systemPrompt"`
	SystemPromptFrom   *keyRef         `yaml:"systemPromptFrom"`
	PromptTemplate     *promptTemplate `yaml:"promptTemplate"`
	OutputSchema       json.RawMessage `yaml:"outputSchema" restricts:""`
	OutputSchemaFrom   *keyRef         `yaml:"outputSchemaFrom" restricts:""`
	OutputSchemaStrict *bool           `yaml:"outputSchemaStrict"`
	Tools              []struct {
		yamlfile.Value
		MCP *struct {
			yamlfile.Value
			Server          *typedRef `yaml:"server,required"`
			Tools           []string  `yaml:"tools" max:"50" restricts:"tool|allow|only|filter|include|exclude|deny"`
			RequireApproval bool      `yaml:"requireApproval" restricts:"approv|confirm"`
		} `yaml:"mcp"`
		SubAgent *subAgent `yaml:"subAgent"`
		Agent    *subAgent `yaml:"agent"` // the first name of subAgent
	} `yaml:"tools" max:"50"`
	Skills []struct {
		nameRef
		Source *artifact `yaml:"source,required"`
	} `yaml:"skills" max:"50"`
	Plugins []struct {
		Source *artifact `yaml:"source,required"`
		Skills []string  `yaml:"skills" max:"50"`
	} `yaml:"plugins" max:"20"`
}

type subAgent struct {
	nameRef
	Description string   `yaml:"description,expected"`
	TemplateRef *nameRef `yaml:"templateRef,required"`
	Mode        string   `yaml:"mode"`
	Isolation   string   `yaml:"isolation" enum:"Shared|Dedicated" restricts:""`
}

func (a *agentV3) lint(l *linter) {
	l.exactlyOne(a.Value, "template", "templateRef")
	l.exactlyOne(a.Value, "harnessRef", "harness")
	l.outdated(a.Value, "templateRef", "write template: {ref: {name: NAME}}")
	l.outdated(a.Value, "harness", "move it to a Harness, and write harnessRef: {name: NAME}")
	a.lintAccess(l)
	if t := a.Template; t != nil {
		if holder := firstSet(t.Value, "ref", "inline"); holder == "" {
			l.refused(t.Value, "a template's fields directly under template", "put them under template.inline")
		} else {
			// Anything beside it would be dropped.
			for field := range t.Fields() {
				l.atMostOne(t.Value, holder, field)
			}
		}
		cmp.Or(t.Inline, &t.agentTemplate).lint(l)
	}
	if a.Harness != nil {
		a.Harness.lint(l)
	}
}

// isReleased reports whether the agent is written for a release of kagent 1.x, and not for an alpha.
func (a *agentV3) isReleased() bool {
	return a.Harness == nil && a.Template != nil && (a.Template.Ref != nil || a.Template.Inline != nil)
}

func (s *subAgent) lint(l *linter) {
	l.outdated(s.Value, "isolation", "remove it")
	if s.Mode == "" {
		return
	}
	if _, err := revision.ParseMode(s.Mode); err != nil {
		l.fail(s.Field("mode"), "mode is %.64q; write AsTool or Transfer", s.Mode)
	}
}

func (h *harness) lint(l *linter) {
	l.exactlyOne(h.Value, "kagent", "codex", "claude", "byo")
	h.lintActor(l, h.BYO.Exists())
	l.outdated(h.Value, "allowedAgentTemplates", "remove it: an Agent pairs a template with a Harness")
	if c := h.Kagent.Compaction; c != nil {
		if c.Interval == nil && (c.TokenThreshold == 0 || c.OverlapSize != nil) {
			l.invalid(c.Value, "compaction needs compactionInterval, or tokenThreshold without overlapSize")
		}
		if (c.TokenThreshold == 0) != (c.EventRetentionSize == 0) {
			l.invalid(c.Value, "tokenThreshold and eventRetentionSize go together")
		}
	}
}

func (t *agentTemplate) lint(l *linter) {
	l.atMostOne(t.Value, "systemPrompt", "systemPromptFrom")
	l.pastedKey(t.Value, "systemPrompt")
	l.atMostOne(t.Value, "outputSchema", "outputSchemaFrom")
	for _, tool := range t.Tools {
		l.exactlyOne(tool.Value, "mcp", cmp.Or(firstSet(tool.Value, "subAgent", "agent"), "subAgent"))
		l.outdated(tool.Value, "agent", "write subAgent")
		if sub := cmp.Or(tool.SubAgent, tool.Agent); sub != nil {
			sub.lint(l)
		}
	}
	for _, skill := range t.Skills {
		skill.Source.lint(l)
	}
	for _, plugin := range t.Plugins {
		plugin.Source.lint(l)
	}
}

func (c *compilation) agentV3(r *resource, spec *agentV3) *revision.Agent {
	c.reportAccess(r, &spec.actorAccess)
	harnessOwner, h := c.harness(r, spec)
	if h != nil {
		if kind := firstSet(h.Value, "codex", "claude", "byo"); kind != "" {
			name := map[string]string{"codex": "Codex", "claude": "Claude", "byo": "BYO"}[kind]
			c.fail(Compatible, h.Field(kind), "%s uses a %s harness, and Bridle runs only agents of a kagent harness", r, name)
			return nil
		}
	}
	owner, t, ref := r, (*agentTemplate)(nil), spec.TemplateRef
	if spec.Template != nil {
		t, ref = cmp.Or(spec.Template.Inline, &spec.Template.agentTemplate), spec.Template.Ref
	}
	if ref != nil {
		owner, t = follow[agentTemplate](c, r, kindTemplate, ref)
		if t == nil {
			return nil
		}
	}
	agent := c.template(owner, t, nil)
	if owner != r {
		c.annotate(r, agent) // the Agent's annotations win over its template's
	}
	if from := t.OutputSchemaFrom; from != nil {
		if schema := c.text(owner, kindConfigMap, from); c.sound() {
			agent.Output = c.output(owner, from.Value, []byte(schema))
		}
	} else if t.OutputSchema != nil {
		agent.Output = c.output(owner, t.Field("outputSchema"), t.OutputSchema)
	}
	if m := agent.Model; agent.Output != nil && m != nil && (m.Type == revision.OpenAI || m.Type == revision.AzureOpenAI || m.Type == revision.Foundry) {
		m.StrictOutput = t.OutputSchemaStrict
	}
	for each := range agent.All() {
		each.BuiltinTools.Workspace = spec.isReleased() // the alphas gave these tools only with skills
	}
	if h != nil && h.Kagent.Memory != nil {
		agent.Memory = c.memory(harnessOwner, h.Kagent.Memory.ModelConfigRef, h.Kagent.Memory.TTLDays)
	}
	if h != nil && h.Kagent.Compaction != nil {
		agent.ContextConfig = c.compaction(harnessOwner, h.Kagent.Compaction, 0, 0)
	}
	return agent
}

// harness returns nil for one that is unsound, or only in the cluster, where a platform team usually keeps it.
func (c *compilation) harness(r *resource, spec *agentV3) (*resource, *harness) {
	if spec.Harness != nil {
		return r, spec.Harness
	}
	k := key{kindHarness, r.namespace, spec.HarnessRef.Name}
	if c.get(k) == nil && !c.hidesHarness {
		c.warn(ResolvedRefs, spec.HarnessRef.Field("name"), "%s names %s, which is not in the manifests%s, so it runs without a Harness's memory and compaction", r, k, c.hint(k))
		return nil, nil
	}
	return follow[harness](c, r, kindHarness, spec.HarnessRef)
}

// follow returns the resource that ref names and its spec, or reports why not.
func follow[T any](c *compilation, from *resource, kind string, ref *nameRef) (*resource, *T) {
	k := key{kind, from.namespace, ref.Name}
	target := c.get(k)
	if target == nil {
		c.missing(from, ref.Field("name"), k, "")
	} else if c.use(target) {
		return target, target.spec.(*T)
	}
	return nil, nil
}

// template compiles the part of an agent that an AgentTemplate describes. owner is the Agent if it is inline.
func (c *compilation) template(owner *resource, t *agentTemplate, callers []key) *revision.Agent {
	scope := c.newScope(owner, &revision.Agent{Description: t.Description})
	agent := scope.agent
	if t.ModelConfig != nil {
		agent.Model, agent.Stream = c.model(owner, t.ModelConfig)
	} else if c.Set.model != nil || c.options.Mode == Lenient {
		agent.Model, agent.Stream = c.model(owner, plainRef(t.Value, defaultModelConfig))
	} else {
		c.fail(ResolvedRefs, t.Value, "%s has no modelConfig.name; add it, or pass --model PROVIDER/MODEL", owner)
	}
	names, templates := map[string]bool{}, map[string]bool{}
	for _, tool := range t.Tools {
		if mcp := tool.MCP; mcp != nil {
			if cmp.Or(mcp.Server.Kind, kindRemoteServer) != kindRemoteServer {
				c.report(Accepted, mcp.Server.Finding(diag.Invalid, "%s: kagent 1.0 refuses a server of any other kind than RemoteMCPServer; write one with its URL", owner))
			}
			c.bindServer(scope, binding{ref: mcp.Server, defaultKind: kindRemoteServer, tools: mcp.Field("tools"), approval: revision.Approval{All: mcp.RequireApproval}})
			continue
		}
		sub := cmp.Or(tool.SubAgent, tool.Agent)
		if names[sub.Name] || templates[sub.TemplateRef.Name] {
			c.fail(Compatible, sub.Value, "%s: subagent %.64q repeats the name or the template of an earlier one", owner, sub.Name)
			continue
		}
		names[sub.Name], templates[sub.TemplateRef.Name] = true, true
		c.subAgent(scope, sub, append(callers, owner.key))
	}
	agent.Plugins = c.plugins(t)

	prompt, at := t.SystemPrompt, t.Field("systemPrompt")
	if from := t.SystemPromptFrom; from != nil && !c.toolsOnly {
		prompt, at = c.text(owner, kindConfigMap, from), from.Value
	}
	agent.Instruction = c.render(scope, at, prompt, t.PromptTemplate, map[string]any{
		"AgentTemplateName": owner.name, "AgentTemplateNamespace": owner.namespace,
	})
	return agent
}

func (c *compilation) subAgent(scope *scope, sub *subAgent, callers []key) {
	scope.Agents = append(scope.Agents, Name{sub.Name, sub.Field("name").Position})
	target, t := follow[agentTemplate](c, scope.owner, kindTemplate, sub.TemplateRef)
	if t == nil || !c.mayEnter(sub.TemplateRef.Value, callers, target.key) {
		return
	}
	if len(callers) > 1 {
		c.fail(Compatible, sub.Value, "%s is a subagent of %s, and v1alpha3 does not let a subagent have subagents", scope.owner, callers[0])
		return
	}
	child := c.template(target, t, callers)
	child.Name, child.Description, child.Isolated = sub.Name, cmp.Or(sub.Description, child.Description), sub.Isolation == "Dedicated"
	child.Mode, _ = revision.ParseMode(sub.Mode) // none is left to the runtime, and lint has refused any other
	scope.addChild(child)
}

func isPinned(image string) bool {
	_, digest, _ := strings.Cut(image, "@sha256:")
	return len(digest) == 64 && isHex(digest)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

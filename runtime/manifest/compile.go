package manifest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

// MaxAgents is how many agents one revision may hold. An agent counts once for each path that leads to it.
const MaxAgents = 1000

// A Stage is the one of kagent's conditions that a finding bears on.
type Stage int

// The stages, in kagent's order.
const (
	Accepted Stage = iota
	ResolvedRefs
	Compatible
)

type compilation struct {
	*Set
	Result
	root   key
	size   int
	failed bool
	// toolsOnly leaves out prompts and models, and their mistakes.
	toolsOnly bool
}

// A scope is an agent under construction.
type scope struct {
	*Toolset
	owner *resource
	agent *revision.Agent
}

func (c *compilation) newScope(owner *resource, agent *revision.Agent) *scope {
	toolset := &Toolset{Owner: owner.String()}
	c.Toolsets = append(c.Toolsets, toolset)
	c.annotate(owner, agent)
	return &scope{toolset, owner, agent}
}

// addChild keeps the first of two bindings with one name.
func (s *scope) addChild(child *revision.Agent) {
	if !slices.ContainsFunc(s.agent.SubAgents, func(other *revision.Agent) bool { return other.Name == child.Name }) {
		s.agent.SubAgents = append(s.agent.SubAgents, child)
	}
}

// Analyze compiles one of [Set.Agents], and goes on after an error to find the others.
func (s *Set) Analyze(agent Agent) *Result {
	c := s.newCompilation(agent)
	values := c.secretValues(agent.Namespace)
	c.env = values.Or(s.options.Env)
	r, config := s.resources[c.root], c.config()
	if !c.sound() {
		return &c.Result
	}
	c.followGateway(config)
	card := revision.NewCard(r.name, config)
	if spec, ok := r.spec.(*agentV2); ok {
		spec.completeCard(card)
	}
	rev, err := revision.New(r.namespace, r.name, config, card.JSON())
	err = cmp.Or(c.checkPlaceholders(config), err)
	if err != nil {
		c.fail(Compatible, r.Value, "%s: %v", r, err)
		return &c.Result
	}
	c.Revision = rev.WithValues(values).WithRedirects(slices.Collect(maps.Values(c.options.URLs))...)
	return &c.Result
}

func (s *Set) newCompilation(agent Agent) *compilation {
	c := &compilation{Set: s, root: key{kindAgent, agent.Namespace, agent.Name}}
	c.secrets, c.used = map[string]secretUse{}, map[key]bool{}
	return c
}

// config returns the root's config, which is of no use unless the compilation is sound.
func (c *compilation) config() *revision.Agent {
	r := c.resources[c.root]
	if !c.use(r) {
		return nil
	}
	switch spec := r.spec.(type) {
	case *agentV2:
		return c.agentV2(r, spec, nil)
	case *agentV3:
		return c.agentV3(r, spec)
	}
	return nil
}

// SameAuthority reports whether an agent certainly may do the same in both sets: all but its prompts and models
// compiles in each, and to the same.
func (s *Set) SameAuthority(other *Set, name string) bool {
	mine, theirs := s.authority(name), other.authority(name)
	return mine != nil && reflect.DeepEqual(mine, theirs)
}

type authority struct {
	config  *revision.Agent
	secrets map[string]secretUse
}

func (s *Set) authority(name string) *authority {
	agent, err := s.Find(name)
	if err != nil {
		return nil
	}
	c := s.newCompilation(agent)
	c.toolsOnly = true
	config := c.config()
	if !c.sound() {
		return nil
	}
	for each := range config.All() {
		each.Description = ""
	}
	return &authority{config, c.secrets}
}

func (c *compilation) sound() bool { return !c.failed }

func (c *compilation) report(stage Stage, findings ...diag.Finding) {
	c.Result.Findings[stage] = append(c.Result.Findings[stage], findings...)
	c.failed = c.failed || slices.ContainsFunc(findings, isError)
}

func isError(finding diag.Finding) bool { return finding.Severity == diag.Error }

func (c *compilation) fail(stage Stage, at yamlfile.Value, format string, args ...any) {
	c.report(stage, at.Finding(diag.Error, format, args...))
}

func (c *compilation) warn(stage Stage, at yamlfile.Value, format string, args ...any) {
	c.report(stage, at.Finding(diag.Warning, format, args...))
}

// use takes on the findings of a resource, and reports whether its spec can be relied on.
func (c *compilation) use(r *resource) bool {
	if !c.grow(r.size) {
		return false
	}
	if sound, seen := c.used[r.key]; seen {
		return sound
	}
	stage := ResolvedRefs
	if r.key == c.root {
		stage = Accepted
	}
	c.report(stage, r.findings...)
	if c.options.Mode == Inspect {
		c.report(stage, r.alpha...)
	}
	if r.spec == nil {
		c.fail(stage, r.Field("apiVersion"), "%s is %.64s, and Bridle reads only v1alpha2 and v1alpha3", r, r.apiVersion)
	}
	c.used[r.key] = r.spec != nil && !slices.ContainsFunc(r.findings, isError)
	return c.used[r.key]
}

// grow counts bytes towards the revision, so that a few resources used many times cannot fill the memory.
func (c *compilation) grow(bytes int) bool {
	c.size += bytes
	if c.size > revision.MaxBytes {
		c.fail(Compatible, c.resources[c.root].Value, "%s is larger, with its subagents, than the limit of %d MiB", c.root, revision.MaxBytes>>20)
	}
	return c.size <= revision.MaxBytes
}

// missing reports an absent resource. flag is what can stand in for it, if anything.
func (c *compilation) missing(from *resource, at yamlfile.Value, k key, flag string) {
	if cause := c.hiding(k); cause != nil {
		c.report(ResolvedRefs, *cause)
		return
	}
	if flag != "" {
		flag = ", or pass " + flag
	}
	c.fail(ResolvedRefs, at, "%s needs %s, which is not in the manifests%s; add it with -f%s%s", from, k, c.hint(k), flag, c.unreadableHint())
}

// mayEnter reports whether an agent below callers may be compiled.
func (c *compilation) mayEnter(at yamlfile.Value, callers []key, k key) bool {
	switch i := slices.Index(callers, k); {
	case i >= 0:
		var names []string
		for _, caller := range callers[i:] {
			names = append(names, caller.name)
		}
		c.fail(Compatible, at, "agents call each other in a cycle: %s -> %s", strings.Join(names, " -> "), k.name)
	case len(callers) > revision.MaxDepth:
		c.fail(Compatible, at, "%s is more than %d calls away from %s", k, revision.MaxDepth, callers[0])
	case len(c.Toolsets) >= MaxAgents:
		c.fail(Compatible, c.resources[c.root].Value, "%s has more than the limit of %d subagents", c.root, MaxAgents)
	default:
		return true
	}
	return false
}

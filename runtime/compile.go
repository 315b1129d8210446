package runtime

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const cachedAgents = 256

// A compiledAgent is a revision made ready to run: its secrets resolved, and its models and toolboxes made.
type compiledAgent struct {
	root     *agent
	output   *outputSchema // nil for free text
	redactor redact.Redactor
	encoded  func() []byte
	digest   string
	// current is the agent's revision when this one was made.
	current *revision.Revision

	// These compare an earlier revision with the current one, and are zero for that itself.
	currentModels  map[agentModel]bool
	serversChanged bool
}

// A session's revision takes its secrets from the current one, so that a rotated key reaches old sessions.
type compileKey struct {
	current *revision.Revision
	digest  string
}

// An agent is the root of a compiled agent or one of its subagents.
type agent struct {
	// path is the binding names from the root, joined by "/".
	path       string
	config     *revision.Agent
	model      *lazyModel
	summarizer *lazyModel
	compaction revision.Compaction
	toolbox    toolbridge.Toolbox
	// children are the subagents that it calls as tools, and successors those that it transfers to.
	children, successors []*agent
	routes               *toolbridge.Routes // nil if it can transfer to nobody
	// relays means that a subagent which it calls alone answers for it.
	relays bool
	// spec is how the parent's model sees this agent.
	spec *transcript.ToolSpec

	toolListsMu sync.Mutex
	// toolLists holds the latest list without and with the tool that reads long results.
	toolLists [2]*toolList
}

// A lazyModel is made on first use, or by Prepare.
type lazyModel struct {
	config *revision.Model
	get    func() (model.Model, error)
}

// Prepare reports whether a revision can run here: its references resolve and its settings are usable.
// It contacts no model or tool server.
func (r *Runtime) Prepare(ctx context.Context, rev *revision.Revision) error {
	p, err := r.compile(ctx, rev, rev.Digest)
	if err != nil {
		return err
	}
	return p.root.checkModels()
}

// checkModels makes the models of an agent and of those below it.
func (a *agent) checkModels() error {
	_, err := a.model.get()
	if err == nil {
		_, err = a.summarizer.get()
		if err != nil {
			err = fmt.Errorf("summarizer_model: %w", err)
		}
	}
	if err != nil && a.path != "" {
		return fmt.Errorf("subagent %s: %w", a.path, err)
	}
	for _, child := range slices.Concat(a.children, a.successors) {
		if err == nil {
			err = child.checkModels()
		}
	}
	return err
}

func (r *Runtime) compile(ctx context.Context, current *revision.Revision, digest string) (*compiledAgent, error) {
	key := compileKey{current, digest}
	r.compiledMu.Lock()
	p, cached := r.compiled.Get(key)
	r.compiledMu.Unlock()
	if cached {
		return p, nil
	}
	rev := current
	var err error
	if digest != current.Digest {
		rev, err = r.Revision(ctx, digest)
		if err != nil {
			return nil, err
		}
	}
	p, err = r.newCompiledAgent(rev, current)
	if err != nil {
		if rev != current {
			err = fmt.Errorf("the session runs the earlier revision %.12s, and %s: %w", digest, howToUpgrade, err)
		}
		return nil, err
	}
	r.compiledMu.Lock()
	defer r.compiledMu.Unlock()
	raced, cached := r.compiled.Get(key)
	if cached {
		return raced, nil
	}
	r.compiled.Add(key, p)
	return p, nil
}

func (r *Runtime) newCompiledAgent(rev, current *revision.Revision) (*compiledAgent, error) {
	resolved, err := current.ResolveEarlier(rev, r.opts.Env)
	if err != nil {
		return nil, err
	}
	r.noteSettings(resolved.Settings)
	p := &compiledAgent{redactor: redact.New(resolved.Secrets...), encoded: sync.OnceValue(rev.Encode), digest: rev.Digest, current: current}
	if rev != current {
		p.currentModels, p.serversChanged = map[agentModel]bool{}, !current.SameServers(rev)
		for config := range current.Config.All() {
			for _, m := range config.Models() {
				p.currentModels[agentModel{config.Name, m.Model}] = true
			}
		}
	}
	if output := resolved.Config.Output; output != nil {
		p.output, err = newOutputSchema(output)
		if err != nil {
			return nil, err
		}
	}
	resolved.Config.FillModes(r.opts.Subagents)
	p.root, err = r.newAgent(resolved.Config, nil, 0, toolbridge.PlanTransfers(resolved.Config, current.Name, r.opts.Subagents))
	return p, err
}

func (r *Runtime) newAgent(config *revision.Agent, parent *agent, depth int, plan map[string]*toolbridge.Routes) (*agent, error) {
	a := &agent{config: config, model: r.lazyModel(config.Model), relays: *cmp.Or(config.Relay, &r.opts.Relay)}
	if parent != nil {
		a.path = path.Join(parent.path, config.Name)
		a.spec = &transcript.ToolSpec{Name: config.Name, Description: config.Description, Schema: toolbridge.SchemaOf[delegateArguments]()}
		a.compaction = parent.compaction
	}
	if limit := r.opts.Limits.Depth; depth > limit {
		return nil, fmt.Errorf("subagent %s is past the delegation depth limit of %d", a.path, limit)
	}
	if config.Model == nil {
		return nil, fmt.Errorf("%s has no model", cmp.Or(a.path, "the agent"))
	}
	if config.ContextConfig != nil && config.ContextConfig.Compaction != nil {
		a.compaction = *config.ContextConfig.Compaction
	}
	a.summarizer = a.model
	if a.compaction.SummarizerModel != nil {
		a.summarizer = r.lazyModel(a.compaction.SummarizerModel)
	}
	a.toolbox, a.routes = r.opts.Tools(config), plan[a.path]
	if checker, ok := a.toolbox.(toolbridge.Checker); ok {
		if err := checker.Check(); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(a.path, "the agent"), err)
		}
	}
	for _, childConfig := range config.SubAgents {
		child, err := r.newAgent(childConfig, a, depth+1, plan)
		if err != nil {
			return nil, err
		}
		if childConfig.Mode == revision.Transfer {
			a.successors = append(a.successors, child)
		} else {
			a.children = append(a.children, child)
		}
	}
	return a, nil
}

func (r *Runtime) lazyModel(config *revision.Model) *lazyModel {
	return &lazyModel{config, sync.OnceValues(func() (model.Model, error) { return r.opts.Models(config) })}
}

func (a *agent) child(name string) *agent {
	for _, child := range a.children {
		if child.config.Name == name {
			return child
		}
	}
	return nil
}

// find returns the agent at a path, which is a itself or one below it, or else nil.
func (a *agent) find(at string) *agent {
	if a.path == at {
		return a
	}
	for _, child := range slices.Concat(a.children, a.successors) {
		if found := child.find(at); found != nil {
			return found
		}
	}
	return nil
}

// Package skills fetches an agent's skills and plugins from OCI registries, git, S3 and local folders, and offers
// the tools list_skills, load_skill and load_skill_resource along with the plugins' MCP servers.
//
// A package is fetched once into a cache folder, under a name derived from its digest, commit or version.
package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// turnWait is how long a turn waits for a package. The fetch carries on after it.
const turnWait = 30 * time.Second

// Options configures a Library.
type Options struct {
	// DataDir holds a lasting folder for each plugin, its PLUGIN_DATA. Empty puts it in the cache folder.
	DataDir string
	// StartServers lets plugins' stdio servers run. Without it each is passed over with a warning.
	StartServers bool
	// Env supplies the AWS_* variables, DOCKER_CONFIG or HOME for registry logins, and git's environment.
	Env revision.Env
}

// A Library supplies the skills of any number of agents. It is safe for concurrent use, and processes can share
// its cache folder.
type Library struct {
	opts  Options
	cache cache
}

// New returns a library that keeps what it fetches in cacheDir. It does no I/O. opts may be nil.
func New(cacheDir string, opts *Options) *Library {
	l := &Library{opts: *cmp.Or(opts, &Options{})}
	if l.opts.Env == nil {
		l.opts.Env = func(string) (string, bool) { return "", false }
	}
	l.cache.dir, l.cache.env = cacheDir, l.opts.Env
	return l
}

// Local returns an agent's skills that lie in folders and need no fetch, and whether it has no other skills or plugins.
func Local(agent *revision.Agent) (local []revision.Skill, all bool) {
	plugins := cmp.Or(agent.Plugins, &revision.Plugins{})
	for _, skill := range plugins.Skills {
		if skill.Source.Directory != "" {
			local = append(local, skill)
		}
	}
	return local, len(local) == len(plugins.Skills) && len(plugins.Plugins) == 0 && agent.SkillsDir == ""
}

// Prefetch fetches and checks the packages of an agent and its subagents. Call it before reporting readiness.
func (l *Library) Prefetch(ctx context.Context, agent *revision.Agent) error {
	problems := l.load(ctx, agent).problems
	for _, child := range agent.SubAgents {
		if err := l.Prefetch(ctx, child); err != nil {
			problems = append(problems, fmt.Errorf("subagent %s: %w", child.Name, err))
		}
	}
	return errors.Join(problems...)
}

// Preload is Prefetch for a start that no package's host may stop. It returns apart the errors of the packages that
// it could not fetch, which the next turn that needs them tries again.
func (l *Library) Preload(ctx context.Context, agent *revision.Agent) (unfetched []error, err error) {
	defer l.cache.forgetFailures()
	for each := range agent.All() {
		for _, problem := range l.load(ctx, each).problems {
			if each != agent {
				problem = fmt.Errorf("subagent %s: %w", each.Name, problem)
			}
			if errors.As(problem, new(fetchError)) {
				unfetched = append(unfetched, problem)
			} else {
				err = errors.Join(err, problem)
			}
		}
	}
	return unfetched, err
}

// Folders returns the absolute folder of each of an agent's usable skills, by name. It fits workspace.Options.Skills.
func (l *Library) Folders(ctx context.Context, agent *revision.Agent) map[string]string {
	folders := map[string]string{}
	for _, skill := range l.loadForTurn(ctx, agent).skills {
		folders[skill.name] = skill.dir
	}
	return folders
}

func (l *Library) loadForTurn(ctx context.Context, agent *revision.Agent) *catalog {
	ctx, cancel := context.WithTimeoutCause(ctx, turnWait, errors.New("it is still being fetched"))
	defer cancel()
	return l.load(ctx, agent)
}

// Source returns an agent's tools, or nil if it has no skills or plugins. It fits toolbridge.Options.Sources.
func (l *Library) Source(agent *revision.Agent) toolbridge.Source {
	if plugins := cmp.Or(agent.Plugins, &revision.Plugins{}); len(plugins.Skills)+len(plugins.Plugins) == 0 && agent.SkillsDir == "" {
		return nil
	}
	return &source{library: l, agent: agent}
}

type source struct {
	library *Library
	agent   *revision.Agent

	// These are kept while the packages stay the same.
	mu      sync.Mutex
	list    string
	tools   []*toolbridge.Tool
	servers *toolbridge.Servers
}

func (s *source) Provides() []toolbridge.Feature {
	return []toolbridge.Feature{toolbridge.FeatureSkills, toolbridge.FeaturePlugins}
}

// Offer reads the folders anew, since a restore can replace the disk and an author can edit a local skill.
func (s *source) Offer(ctx context.Context, _ *toolbridge.Turn) toolbridge.Offer {
	c := s.library.loadForTurn(ctx, s.agent)
	var offer toolbridge.Offer
	if len(c.problems) > 0 {
		offer.Notes = []string{"Some of this agent's skills or plugins could not be loaded, and cannot be used now."}
	}
	for _, problem := range append(c.problems, c.warnings...) {
		offer.Warnings = append(offer.Warnings, problem.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if list := c.list(); list != "" {
		if list != s.list {
			s.list, s.tools = list, []*toolbridge.Tool{s.listTool(), s.loadTool(list), s.resourceTool()}
		}
		offer.Tools = s.tools
	}
	if !reflect.DeepEqual(s.servers, &c.servers) {
		s.servers = new(c.servers)
	}
	offer.Servers = s.servers
	return offer
}

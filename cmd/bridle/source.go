package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

// A source is the flags that say where agents come from: manifests, a compiled revision, or kagent's config.
type source struct {
	paths     []string
	options   manifest.Options
	agent     string
	revision  string
	configDir string
}

// addFlags adds the flags of all three kinds. agentUsage says what --agent does for the command.
func (s *source) addFlags(command *cobra.Command, agentUsage string) {
	s.addManifestFlags(command, agentUsage)
	command.Flags().StringVar(&s.revision, "revision", "", "the `file` that \"bridle compile\" wrote, in place of manifests")
}

// addConfigFlag is for a command that, given no other source, takes kagent's config.
func (s *source) addConfigFlag(command *cobra.Command) {
	command.Flags().StringVar(&s.configDir, "filepath", "", "kagent's config `directory`, by default $KAGENT_CONFIG_DIR or /config")
}

func (s *source) addManifestFlags(command *cobra.Command, agentUsage string) {
	s.options = manifest.Options{URLs: map[string]string{}, Skills: map[string]string{}, Env: os.LookupEnv, Stdin: os.Stdin}
	flags := command.Flags()
	flags.StringArrayVarP(&s.paths, "file", "f", nil, "`path` of manifests: a file, a folder or \"-\"; a later one overrides an earlier one")
	flags.StringVarP(&s.agent, "agent", "a", "", agentUsage)
	flags.StringVarP(&s.options.Namespace, "namespace", "n", "", "the `name` of the namespace of resources that name none, by default kagent")
	flags.StringVarP(&s.options.Model, "model", "m", "", "use `PROVIDER/MODEL`, or the ModelConfig of that name, for every agent")
	flags.Func("url", "point a ModelConfig or an MCP server at another address, as `NAME=URL`; repeat it for more", pair(s.options.URLs))
	flags.Func("skill", "read a skill from a local folder, as `NAME=FOLDER`; repeat it for more", pair(s.options.Skills))
	flags.StringVar(&s.options.SecretsDir, "secrets-dir", "", "read Secrets from this `folder`, whose files are NAMESPACE/NAME/KEY or NAME/KEY")
	flags.BoolVar(&s.options.StartServers, "start-servers", false, "run the commands of MCPServer resources and plugins on this machine")
	complete(command, "agent", s.completeAgents)
	complete(command, "model", func(*cobra.Command, []string, string) (prefixes []string, _ cobra.ShellCompDirective) {
		for _, provider := range revision.Providers() {
			prefixes = append(prefixes, string(provider)+"/")
		}
		return prefixes, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
	})
}

func pair(pairs map[string]string) parser {
	return func(text string) error {
		name, value, _ := strings.Cut(text, "=")
		if name == "" || value == "" || strings.Contains(name, "://") {
			return errors.New("want NAME=VALUE, with the name that the manifests use")
		}
		pairs[name] = value
		return nil
	}
}

func (s *source) completeAgents(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if !s.readsStdin() {
		if set, err := s.load(manifest.Lenient); err == nil {
			for _, agent := range set.Agents() {
				names = append(names, agent.Name)
			}
		}
	}
	return plainWords(names), cobra.ShellCompDirectiveNoFileComp
}

// given reports whether a flag names manifests or a revision.
func (s *source) given() bool { return len(s.paths) > 0 || s.revision != "" }

func (s *source) readsStdin() bool { return slices.Contains(s.paths, "-") || s.revision == "-" }

// check refuses flags that would have no effect.
func (s *source) check() error {
	o := &s.options
	switch {
	case len(s.paths) > 0 && s.revision != "", s.given() && s.configDir != "":
		return usagef("give only one of -f, --revision and --filepath")
	case len(s.paths) == 0 && (o.Model != "" || o.SecretsDir != "" || len(o.URLs)+len(o.Skills) > 0):
		return usagef("--secrets-dir, --model, --url and --skill change manifests, so they need -f PATH")
	}
	return nil
}

var errNoManifests = usageError{errors.New("name the manifests with -f PATH")}

// load reads the manifests.
func (s *source) load(mode manifest.Mode) (*manifest.Set, error) {
	if len(s.paths) == 0 {
		return nil, errNoManifests
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	s.options.Mode = mode
	return manifest.Load(s.paths, &s.options)
}

// one returns the agent that the flags name, and shows the warnings about it.
func (s *source) one(mode manifest.Mode) (*revision.Revision, error) {
	if len(s.paths) == 0 {
		return s.compiled()
	}
	set, err := s.load(mode)
	if err != nil {
		return nil, err
	}
	rev, warnings, err := set.Compile(s.agent)
	for _, warning := range slices.Concat(set.Findings(), warnings).Sorted() {
		warnf("%s", warning)
	}
	return rev, err
}

// compiled returns the agent of --revision or of kagent's config.
func (s *source) compiled() (rev *revision.Revision, err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if s.revision == "" {
		return s.kagentConfig()
	}
	var data []byte
	if s.revision == "-" {
		data, err = io.ReadAll(os.Stdin)
	} else {
		data, err = os.ReadFile(s.revision)
	}
	if err != nil {
		return nil, err
	}
	rev, err = revision.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.revision, err)
	}
	rev.Namespace = cmp.Or(s.options.Namespace, rev.Namespace) // the file names none
	if !isAgent(rev.ID(), s.agent) {
		return nil, fmt.Errorf("%s holds the agent %s, not %s", s.revision, rev.Name, s.agent)
	}
	return rev, nil
}

// kagentConfig returns the agent of kagent's environment or config directory, and shows the warnings about it.
func (s *source) kagentConfig() (*revision.Revision, error) {
	process, err := kagent.Start(context.Background(), &kagent.Options{Env: s.options.Env, ConfigDir: s.configDir, DataDir: os.Getenv("BRIDLE_DATA_DIR")})
	if err != nil {
		return nil, explainNoConfig(err)
	}
	if err := s.checkConfigAgent(process.Revision.ID()); err != nil {
		return nil, err
	}
	for _, warning := range process.Warnings() {
		warnf("%s", warning)
	}
	return process.Revision, nil
}

// checkConfigAgent refuses an --agent that is not the one of kagent's config.
func (s *source) checkConfigAgent(id string) error {
	if !isAgent(id, s.agent) {
		return fmt.Errorf("the config is that of %s, not %s", id, s.agent)
	}
	return nil
}

func explainNoConfig(err error) error {
	if errors.Is(err, revision.ErrNoConfig) {
		return fmt.Errorf("%w\nName manifests with -f PATH, or a compiled agent with --revision FILE. \"bridle --help\" has examples", err)
	}
	return err
}

// configure tells a host where its agents come from.
func (s *source) configure(opts *host.Options) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	opts.Manifests, opts.Compile, opts.Root, opts.ConfigDir = s.paths, s.options, s.agent, s.configDir
	if s.revision != "" {
		opts.Sandbox.Hidden = func() []string { return []string{s.revision} }
		opts.Revision, err = s.compiled()
	}
	return err
}

// Package manifest compiles kagent's manifests into revisions, without a cluster:
//
//	set, err := manifest.Load([]string{"agents"}, &manifest.Options{Env: os.LookupEnv})
//	rev, warnings, err := set.Compile("helper")
//
// [Load] reads the files once. Each agent is then compiled apart, so a mistake stops only the agents that it affects.
// Warnings and errors are [diag.Findings], each with its file and line.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

// A Mode says what may be missing from an agent that is compiled.
type Mode int

const (
	// Run needs everything that a turn needs.
	Run Mode = iota
	// Inspect is for printing and checking: a Secret's value may be missing, and stays a reference.
	Inspect
	// Lenient is for prompt tests: models, MCP servers and Secrets may be missing, and the revision still
	// resolves. What stands in for a model or server has the address [AbsentURL].
	Lenient
)

// AbsentURL is the address of a model or server that is missing in Lenient mode. It can never be reached.
const AbsentURL = "http://absent.invalid"

// Options holds what the command line adds to the manifests. The zero value adds nothing.
type Options struct {
	Mode Mode
	// Namespace is --namespace: that of resources which name none. Empty means "kagent".
	Namespace string
	// Model is --model: PROVIDER/MODEL, or the name of a ModelConfig, for every agent and summariser, and no embedding model.
	Model string
	// URLs is --url: addresses of ModelConfigs, MCP servers and remote agents, by name or namespace/name.
	URLs map[string]string
	// Skills is --skill: local folders that replace the sources of skills, by the skill's name.
	Skills map[string]string
	// StartServers is --start-servers: run the command of a stdio MCPServer as a child process.
	StartServers bool
	// SecretsDir is --secrets-dir: a folder with Secrets' keys as files, NAMESPACE/NAME/KEY, or NAME/KEY in Namespace.
	SecretsDir string
	// Env tells which BRIDLE_SECRET_ and provider variables are set. Nil means none.
	Env revision.Env
	// Stdin is read for the path "-".
	Stdin io.Reader
}

// A Set is the resources of some manifests. It never changes, and is safe for concurrent use.
type Set struct {
	options   Options
	model     *revision.Model // of Options.Model, unless that names a ModelConfig
	paths     []string
	streams   map[string][]yamlfile.Document // what cannot be read twice, by path
	files     []file
	resources map[key]*resource
	// mounted has the values of mountedKeys, by Secret.
	mounted     map[key]map[string]string
	mountedKeys []mountedKey
	names       map[string][]key // by kind, in order
	findings    diag.Findings
	claims      map[string][]secretKey // by variable, from indexVariables
	// served has the key that each variable which is set first stood for, in this Set or one that it was reloaded from.
	served map[string]secretKey
	// values counts the YAML values of the resources. Past their limit, tooLarge is set.
	values   int
	tooLarge error
	// hidesAgent is set if an unreadable document is an Agent, which may be the one that the user has in mind.
	hidesAgent bool
	// hidesHarness is set if one may be a Harness, which an agent must then not go without.
	hidesHarness bool
	unreadables  []unreadable
	// strays holds the files with a document that is no resource, as when a save was cut short.
	strays map[string]bool
	// misspelledURL is set for a --url that nearly names a resource, whose own address would get what was meant for it.
	misspelledURL error
	// hints counts the searches for a similar name, each of which reads all names.
	hints atomic.Int32
}

// Load reads files, folders and "-". A resource in a later path replaces one of the same kind and name in an
// earlier path. Load fails only for a bad option or path, or too many resources: what is wrong inside the files is in [Set.Findings],
// and in the result of compiling an agent that it affects.
func Load(paths []string, options *Options) (*Set, error) {
	s := &Set{options: *cmp.Or(options, &Options{}), paths: paths, streams: map[string][]yamlfile.Document{}}
	s.options.Namespace = cmp.Or(s.options.Namespace, revision.DefaultNamespace)
	var err error
	for name, address := range s.options.URLs {
		if !isHTTP(address) {
			return nil, fmt.Errorf("--url %s: the address must start with http:// or https:// and name a host", name)
		}
	}
	if slices.Contains(paths, "-") {
		if s.options.Stdin == nil {
			return nil, errors.New("-f -: standard input is not available for manifests here")
		}
		s.streams[stdinName], err = yamlfile.Read(stdinName, s.options.Stdin)
		if err != nil {
			return nil, err
		}
	}
	s, err = s.WithModel(s.options.Model)
	if err != nil {
		return nil, err
	}
	if s.misspelledURL != nil {
		return nil, s.misspelledURL
	}
	return s, nil
}

// Reload reads the same paths again, into a new Set. What came from standard input or a pipe is kept.
func (s *Set) Reload() (*Set, error) {
	fresh := &Set{options: s.options, model: s.model, paths: s.paths, streams: maps.Clone(s.streams), resources: map[key]*resource{}, names: map[string][]key{}, strays: map[string]bool{}}
	var err error
	fresh.files, err = listFiles(s.paths)
	if err != nil {
		return nil, err
	}
	fresh.mountedKeys, err = s.listMounted()
	if err != nil {
		return nil, err
	}
	fresh.readFiles()
	fresh.readMounted()
	if fresh.tooLarge != nil {
		return nil, fresh.tooLarge
	}
	fresh.claims = fresh.indexVariables()
	fresh.keepServed(s.served)
	for _, k := range slices.SortedFunc(maps.Keys(fresh.resources), func(a, b key) int { return strings.Compare(a.id(), b.id()) }) {
		fresh.names[k.kind] = append(fresh.names[k.kind], k)
	}
	fresh.reportUnusedFlags()
	return fresh, nil
}

// Changed reports whether a file has been added, removed or written since the Set was read. It opens no file.
func (s *Set) Changed() bool {
	files, err := listFiles(s.paths)
	mounted, mountErr := s.listMounted()
	return err != nil || mountErr != nil || !slices.EqualFunc(files, s.files, file.same) || !slices.EqualFunc(mounted, s.mountedKeys, mountedKey.same)
}

// Findings returns what is wrong outside any resource: documents that cannot be read (severity Error), skipped
// patches, flags that match nothing. An agent may be absent from [Set.Agents] only because its document is unreadable.
func (s *Set) Findings() diag.Findings { return s.findings }

// Damaged reports whether a file has a document that could not be read as a resource.
func (s *Set) Damaged(file string) bool { return s.Damage(file) != nil }

// Damage says why a file is [Set.Damaged], or returns nil.
func (s *Set) Damage(file string) error {
	_, err := slices.DeleteFunc(slices.Clone(s.findings), func(f diag.Finding) bool { return f.File != file }).Split()
	if err == nil && s.strays[file] {
		return diag.Findings{diag.Position{File: file}.Finding(diag.Error, "a document has no kind, as when a save was cut short")}
	}
	return err
}

// AnyDamaged reports whether any file is [Set.Damaged].
func (s *Set) AnyDamaged() bool { return len(s.strays) > 0 || slices.ContainsFunc(s.findings, isError) }

// ResourceFindings returns what is wrong in each resource taken alone, whether or not an agent uses it.
func (s *Set) ResourceFindings() (findings diag.Findings) {
	for _, r := range s.resources {
		findings = append(append(findings, r.findings...), r.alpha...)
		if template, ok := r.spec.(*sandboxTemplate); ok {
			findings = append(findings, s.missingPolicies(r, &template.actorAccess)...)
		}
		if secret, ok := r.spec.(*secretData); ok && s.streams[r.File] == nil && secret.holdsValues() {
			findings = append(findings, r.Finding(diag.Warning, "%s holds its values in plain text; keep this file out of Git", r.key))
		}
	}
	return findings.Sorted()
}

// Compile returns the revision of the agent that [Set.Find] gives for name, and warnings about it. Only what
// the agent uses must be sound. If it is not, the error is a [diag.Findings] that lists every cause.
func (s *Set) Compile(name string) (*revision.Revision, diag.Findings, error) {
	agent, err := s.Find(name)
	if err != nil {
		return nil, nil, err
	}
	result := s.Analyze(agent)
	warnings, err := result.Split()
	return result.Revision, warnings, err
}

// reportUnusedFlags keeps a misspelled flag from leaving the manifest's own address or source in use unnoticed.
func (s *Set) reportUnusedFlags() {
	report := func(flag, given string, matches func(string) bool) {
		names := []string{defaultModelConfig}
		for _, r := range s.resources {
			if matches(defaultModelConfig) || r.Mentions(matches) {
				return
			}
			names = append(names, r.name)
		}
		hint := textx.Hint(given[strings.LastIndex(given, "/")+1:], names)
		finding := diag.Position{}.Finding(diag.Warning, "%s %s matches nothing in the manifests%s", flag, given, hint)
		s.findings = append(s.findings, finding)
		if flag == "--url" && hint != "" {
			s.misspelledURL = errors.New(finding.Message)
		}
	}
	for _, given := range slices.Sorted(maps.Keys(s.options.URLs)) {
		name := given[strings.LastIndex(given, "/")+1:]
		if _, agent, ok := strings.Cut(name, "__NS__"); ok {
			name = strings.ReplaceAll(agent, "_", "-")
		}
		report("--url", given, func(text string) bool { return text == name || text == given })
	}
	for _, given := range slices.Sorted(maps.Keys(s.options.Skills)) {
		// A v1alpha2 skill takes its name from a part of its address.
		report("--skill", given, func(text string) bool { return text == given || strings.Contains(text, "/"+given) })
	}
}

package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
)

// WithModel reads the same manifests with another [Options.Model]. What came from standard input or a pipe is kept.
func (s *Set) WithModel(model string) (*Set, error) {
	other := &Set{options: s.options, paths: s.paths, streams: s.streams, served: s.served}
	other.options.Model = model
	other.model, _ = revision.ParseModel(model) // what is no PROVIDER/MODEL names a ModelConfig
	other, err := other.Reload()
	if err == nil && model != "" && other.model == nil {
		_, err = other.findModel(model, other.options.Namespace)
		if err != nil {
			return nil, fmt.Errorf("--model: %w", err)
		}
	}
	return other, err
}

// findModel returns the ModelConfig called namespace/name or name. Of several with the name, it is the one in
// namespace, or else in the default one.
func (s *Set) findModel(name, namespace string) (*resource, error) {
	for _, in := range []string{namespace, s.options.Namespace} {
		if r := s.get((&objectRef{nameRef: nameRef{Name: name}}).key(kindModelConfig, in)); r != nil {
			return r, nil
		}
	}
	all := s.names[kindModelConfig]
	switch matches := slices.DeleteFunc(slices.Clone(all), func(k key) bool { return k.name != name }); {
	case len(matches) == 1:
		return s.resources[matches[0]], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("%q is the name of several ModelConfigs; choose one of %s", name, listIDs(matches))
	}
	var names []string
	for _, k := range all {
		if strings.Contains(name, "/") {
			names = append(names, k.id())
		} else {
			names = append(names, k.name)
		}
	}
	_, err := revision.ParseModel(name)
	return nil, fmt.Errorf("%w; the manifests have no ModelConfig of that name either%s%s", err, textx.Hint(name, names), s.unreadableHint())
}

// CompileModel returns an agent that has nothing but the model of a ModelConfig, which [Options.Model] leaves alone.
func (s *Set) CompileModel(name string) (*revision.Revision, error) {
	r, err := s.findModel(name, s.options.Namespace)
	if err != nil {
		return nil, err
	}
	c := s.newCompilation(Agent{})
	values := c.secretValues(r.namespace)
	c.root, c.env = r.key, values.Or(s.options.Env)
	config := &revision.Agent{}
	if c.use(r) {
		config.Model = c.declaredModel(r, r.spec.(*modelConfig), nil)
	}
	if _, err := c.Split(); err != nil {
		return nil, err
	}
	rev, err := revision.New(r.namespace, r.name, config, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return rev.WithValues(values), nil
}

// model compiles the model of an agent or a summariser: that of --model, or else the ModelConfig that from refers to.
func (c *compilation) model(from *resource, ref *objectRef) (m *revision.Model, stream bool) {
	if c.options.Model == "" || c.Set.model != nil || c.toolsOnly {
		return c.referredModel(from, ref, c.Set.model, "--model PROVIDER/MODEL")
	}
	r, err := c.findModel(c.options.Model, from.namespace)
	if err != nil {
		c.fail(ResolvedRefs, ref.Field("name"), "--model: %v", err)
		return nil, false
	}
	if !c.use(r) {
		return nil, false
	}
	spec := r.spec.(*modelConfig)
	return c.declaredModel(r, spec, nil), spec.streams()
}

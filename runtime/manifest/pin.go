package manifest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

// A Pin is what another process needs, beside an agent's revision, to run it when the manifests no longer compile.
// It holds no secret.
type Pin struct {
	// Agent is "namespace/name", and File is where it is declared.
	Agent  string `json:"agent"`
	File   string `json:"file"`
	Digest string `json:"digest"`
	// Authority is a digest of all but the agent's prompts, models and credentials.
	Authority string `json:"authority"`
	// Secrets has the key that each of the revision's variables stands for.
	Secrets map[string]PinnedKey `json:"secrets,omitempty"`
	// Rules has the approval rules of each Agent and AgentTemplate that it was made of, by "kind/namespace/name".
	Rules map[string]revision.ApprovalRules `json:"rules,omitempty"`
}

// A PinnedKey names a key of a Secret.
type PinnedKey struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
	// Given says that it had a value, and Optional that it was empty for the lack of one.
	Given    bool `json:"given,omitzero"`
	Optional bool `json:"optional,omitzero"`
	// Check changes with the value, and is too short to confirm a guess at it.
	Check string `json:"check"`
}

func (p *Pin) check(value string) string {
	return fmt.Sprintf("%.2x", sha256.Sum256([]byte(p.Digest+value)))
}

// Pin returns the pin of the agent "namespace/name", which must compile.
func (s *Set) Pin(id string) (*Pin, error) {
	agent, err := s.Find(id)
	if err != nil {
		return nil, err
	}
	result := s.Analyze(agent)
	if result.Revision == nil {
		return nil, fmt.Errorf("%s does not compile", id)
	}
	pin := &Pin{Agent: id, File: agent.Position.File, Digest: result.Revision.Digest, Authority: s.authorityDigest(id), Secrets: map[string]PinnedKey{}}
	for variable, use := range result.secrets {
		pin.Secrets[variable] = PinnedKey{use.namespace, use.name, use.field, use.value != "", use.known && use.value == "", pin.check(use.value)}
	}
	pin.Rules = s.rulesOf(result.used)
	return pin, nil
}

// authorityDigest is empty if the agent's authority does not compile.
func (s *Set) authorityDigest(id string) string {
	authority := s.authority(id)
	if authority == nil {
		return ""
	}
	for agent := range authority.config.All() {
		for _, m := range agent.Models() {
			m.Type = revision.OpenAI // a revision needs one
		}
	}
	rev, err := revision.New("", "", authority.config, nil)
	if err != nil {
		return ""
	}
	return rev.Digest
}

// Restore gives a pin's revision, as [revision.Revision.Encode] wrote it, the credentials that this set has.
// sameAuthority is as for [Set.SameAuthority].
func (s *Set) Restore(pin *Pin, encoded []byte) (rev *revision.Revision, sameAuthority bool, err error) {
	rev, err = revision.Decode(encoded)
	if err != nil {
		return nil, false, err
	}
	if rev.Digest != pin.Digest {
		return nil, false, fmt.Errorf("the stored revision %.12s is damaged", pin.Digest)
	}
	rev.Namespace, rev.Name, _ = strings.Cut(pin.Agent, "/")
	agent := Agent{Namespace: rev.Namespace, Name: rev.Name}
	var draft *revision.Agent
	c := s.newCompilation(agent)
	if c.resources[c.root] != nil {
		draft = s.newCompilation(agent).config()
	}
	for variable, pinned := range pin.Secrets {
		use := secretUse{secretKey: secretKey{pinned.Namespace, pinned.Name, pinned.Key}}
		use.value, use.known = c.secretValue(key{kindSecret, pinned.Namespace, pinned.Name}, pinned.Key)
		if pinned.Given && !use.known {
			return nil, false, fmt.Errorf("%s has no value", use.secretKey)
		}
		if pinned.Check != pin.check(use.value) && !rev.SendsOnlyAs(variable, append(s.endpoints(pinned.Namespace), draft)...) {
			return nil, false, fmt.Errorf("%s has changed, and the manifests do not show that it is still for the same address", use.secretKey)
		}
		use.known = use.known || pinned.Optional
		c.secrets[variable] = use
	}
	rev, err = rev.WithLiterals(draft)
	if err != nil {
		return nil, false, err
	}
	rev = rev.WithValues(c.secretValues(rev.Namespace)).WithRedirects(slices.Collect(maps.Values(s.options.URLs))...)
	return rev, pin.Authority != "" && pin.Authority == s.authorityDigest(pin.Agent), nil
}

// endpoints returns a draft for each model and MCP server of a namespace, as if an agent had only that.
func (s *Set) endpoints(namespace string) (drafts []*revision.Agent) {
	for _, k := range slices.Concat(s.names[kindModelConfig], s.names[kindRemoteServer]) {
		c := s.newCompilation(Agent{Namespace: namespace})
		r := c.get(k)
		if r == nil || r.namespace != namespace || !c.use(r) {
			continue
		}
		if spec, ok := r.spec.(*modelConfig); ok {
			drafts = append(drafts, &revision.Agent{Model: c.declaredModel(r, spec, nil)})
		} else {
			drafts = append(drafts, c.server(r, r.Value, k, nil))
		}
	}
	return drafts
}

// Package revision holds a compiled revision: kagent's config and agent card, identified by a digest.
//
// A revision comes from kagent ([Load]), from a file ([Decode]) or from Go ([New]). Keys and header values are
// taken out of it as it is made, so it can be stored and printed. [Revision.Resolve] puts them back:
//
//	rev, err := revision.New("kagent", "helper", &revision.Agent{Model: model}, nil)
//	resolved, err := rev.Resolve(rev.Env(os.LookupEnv))
package revision

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DefaultNamespace is the namespace of an agent that names none.
const DefaultNamespace = "kagent"

// A Revision is one immutable version of an agent. It holds references to secrets, never their values.
type Revision struct {
	// Digest is the hex SHA-256 of the canonical config and card.
	Digest string
	Config *Agent
	Card   json.RawMessage
	// Namespace and Name say which agent this is. They are not part of the digest.
	Namespace, Name string

	config []byte // Config in canonical form
	values Env    // a function, so that printing a Revision shows no secret
	// redirects is the addresses that the operator gave in place of the manifests'.
	redirects []string
	// rules and halt come from files that changed after the revision was made, and are not part of the digest.
	rules ApprovalRules
	halt  error
}

// ID returns "namespace/name".
func (r *Revision) ID() string { return r.Namespace + "/" + r.Name }

// Find returns the agent with that "namespace/name", or nil.
func Find(agents []*Revision, id string) *Revision {
	for _, agent := range agents {
		if agent.ID() == id {
			return agent
		}
	}
	return nil
}

// New makes a revision of a config built in Go, which it copies. A nil card gives kagent's default card.
// An empty namespace is [DefaultNamespace], and an empty name is taken from the card.
func New(namespace, name string, config *Agent, card json.RawMessage) (*Revision, error) {
	if err := validate(config, "", 0); err != nil {
		return nil, err
	}
	config = copyConfig(config, func(text string) string { return text })
	r := &Revision{Config: config, Namespace: cmp.Or(namespace, DefaultNamespace), Name: name, values: MapEnv(extractSecrets(config))}
	if len(card) == 0 {
		card = NewCard(cmp.Or(name, "agent"), config).JSON()
	}
	var err error
	r.Card, err = canonical(card)
	if err != nil {
		return nil, fmt.Errorf("agent card: %w", err)
	}
	if r.Card[0] != '{' {
		return nil, errors.New("agent card: not a JSON object")
	}
	if r.Name == "" {
		r.Name = nameOnCard(r.Card)
	}
	if config.Output != nil && config.Output.SHA256 == "" {
		config.Output.SHA256, err = schemaDigest(config.Output.JSONSchema)
		if err != nil {
			return nil, fmt.Errorf("config: output.json_schema: %w", err)
		}
	}
	r.config, err = encodeConfig(config)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	r.Digest = digest(r.config, r.Card)
	if _, err := CompactJSON(r.Encode()); err != nil { // Decode would refuse it
		return nil, fmt.Errorf("revision: %w", err)
	}
	return r, nil
}

func digest(config, card []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, `{"card":%s,"config":%s}`, card, config))
	return hex.EncodeToString(sum[:])
}

// Encode returns {"digest", "config", "card"}, which Decode reads.
func (r *Revision) Encode() []byte {
	return fmt.Appendf(nil, `{"digest":"%s","config":%s,"card":%s}`, r.Digest, r.config, r.Card)
}

// Decode reads what Encode wrote, in any layout. The digest may be left out, but must match if it is there.
// The name is taken from the card and the namespace is [DefaultNamespace].
func Decode(data []byte) (*Revision, error) {
	var file struct {
		Digest string         `json:"digest"`
		Config jsontext.Value `json:"config"`
		Card   jsontext.Value `json:"card"`
	}
	data, err := CompactJSON(data)
	if err == nil {
		err = jsonv2.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("revision: %w", explain(err))
	}
	if file.Config == nil {
		return nil, errors.New(`revision: no "config" key; expected the output of "bridle compile"`)
	}
	config, configErr := canonical(file.Config)
	card, cardErr := canonical(file.Card)
	if configErr == nil && cardErr == nil && digest(config, card) == file.Digest {
		return restore(file.Digest, config, card)
	}
	loaded, err := Parse(file.Config, file.Card, nil)
	if err != nil {
		return nil, err
	}
	if got := loaded.Revision.Digest; file.Digest != "" && file.Digest != got {
		return nil, fmt.Errorf(`revision: the content has digest %s, not %.64q; if it was edited on purpose, remove the "digest" key`, got, file.Digest)
	}
	return loaded.Revision, nil
}

// restore takes a revision as it was written. Making it anew could give another digest, since a later release may
// encode a config otherwise, or take more of it for a credential.
func restore(digest string, config, card []byte) (*Revision, error) {
	var loaded Loaded
	agent, err := parseConfig(config, &loaded)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	if len(loaded.Unknown) > 0 {
		return nil, fmt.Errorf("revision: it has %.200s, which this release of Bridle does not know; upgrade Bridle", loaded.Unknown[0])
	}
	if err := validate(agent, "", 0); err != nil {
		return nil, err
	}
	return &Revision{Digest: digest, Config: agent, Card: card, Namespace: DefaultNamespace, Name: nameOnCard(card), config: config}, nil
}

func encodeConfig(config *Agent) ([]byte, error) {
	type embedding struct {
		Provider Provider `json:"provider"`
		*Model
	}
	encoded, err := jsonv2.Marshal(config, jsontext.AllowInvalidUTF8(true),
		jsonv2.WithMarshalers(jsonv2.MarshalToFunc(func(out *jsontext.Encoder, memory *Memory) error {
			if memory.Embedding == nil {
				return errors.ErrUnsupported
			}
			return jsonv2.MarshalEncode(out, struct {
				TTLDays   int       `json:"ttl_days,omitzero"`
				Embedding embedding `json:"embedding"`
			}{memory.TTLDays, embedding{memory.Embedding.Type, memory.Embedding}})
		})))
	if err != nil {
		return nil, err
	}
	return canonical(encoded)
}

// canonical is RFC 8785, except that numbers keep their digits.
func canonical(data []byte) ([]byte, error) {
	return jsontext.AppendFormat(nil, data, jsontext.ReorderRawObjects(true))
}

// schemaDigest follows kagent, which hashes a schema as encoding/json re-encodes it.
func schemaDigest(schema json.RawMessage) (string, error) {
	var value any
	if err := json.Unmarshal(schema, &value); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(value)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:]), err
}

func nameOnCard(card []byte) string {
	var named struct {
		Name string `json:"name"`
	}
	if jsonv2.Unmarshal(card, &named) != nil || named.Name == "" {
		return "agent"
	}
	return strings.ReplaceAll(named.Name, "_", "-")
}

// AppName spells an agent's "namespace/name" as kagent does in the names of apps and tools.
func AppName(id string) string {
	return strings.ReplaceAll(strings.ReplaceAll(id, "/", "__NS__"), "-", "_")
}

package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/nearest"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

// secretData is a Secret or a ConfigMap.
type secretData struct {
	yamlfile.Value
	APIVersion unread            `yaml:"apiVersion"`
	Kind       unread            `yaml:"kind"`
	Metadata   unread            `yaml:"metadata"`
	Type       unread            `yaml:"type"`
	Immutable  unread            `yaml:"immutable"`
	BinaryData unread            `yaml:"binaryData"`
	Sops       unread            `yaml:"sops"`
	Data       map[string]string `yaml:"data"`
	StringData map[string]string `yaml:"stringData"`

	encoded bool
	values  map[string]string
}

// decodeValues leaves out what only stands for a value: text that SOPS encrypted, and a Secret's empty value
// or ${VARIABLE}. Such a key is then read from its variable.
func (d *secretData) decodeValues() (findings yamlfile.Findings) {
	d.values = map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		for name, at := range d.Field(field).Fields() {
			value := at.Scalar()
			standsIn := value == "" || strings.HasPrefix(value, "ENC[") || strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}")
			if d.encoded && standsIn {
				continue
			}
			if d.encoded && field == "data" {
				decoded, err := base64.StdEncoding.DecodeString(value)
				if err != nil {
					findings = append(findings, at.Finding(yamlfile.Invalid, "data.%.64s is not base64; plain text belongs under stringData", name))
					continue
				}
				value = string(decoded)
			}
			d.values[name] = value
		}
	}
	return findings
}

func (d *secretData) holdsValues() bool { return d.encoded && len(d.values) > 0 }

func secretVariable(name, field string) string {
	return revision.VariableName("BRIDLE_SECRET", name, field)
}

// A secretUse is a key of a Secret that a revision refers to.
type secretUse struct {
	secret key
	field  string
	value  string
	known  bool // the manifests give the value
}

// values returns the content of a Secret or ConfigMap, which is nil if it is absent.
func (c *compilation) values(k key) map[string]string {
	if r := c.get(k); r != nil && c.use(r) {
		return r.spec.(*secretData).values
	}
	return nil
}

// hasSecret reports whether the manifests or the environment give a key of a Secret.
func (c *compilation) hasSecret(k key, field string) bool {
	_, known := c.values(k)[field]
	_, set := c.options.Env.Lookup(secretVariable(k.name, field))
	return known || set
}

// secret returns a reference to a key of a Secret, and reports it if it has no value. alternative continues
// the advice with another way to supply it.
func (c *compilation) secret(from *resource, at yamlfile.Value, name, field, alternative string) string {
	k := key{kindSecret, from.namespace, name}
	if c.hasSecret(k, field) {
		return c.refer(k, field, false)
	}
	message := c.absentValue(from, k, field) + "; set " + secretVariable(name, field) + alternative
	switch c.options.Mode {
	case Run:
		c.fail(ResolvedRefs, at, "%s", message)
	case Inspect:
		c.warn(ResolvedRefs, at, "%s", message)
	}
	return c.refer(k, field, c.options.Mode == Lenient)
}

// optionalSecret returns a reference to a key of a Secret, and warns of the consequence if it has no value.
func (c *compilation) optionalSecret(from *resource, at yamlfile.Value, k key, field, consequence string) string {
	if !c.hasSecret(k, field) {
		c.doWithout(from, at, k, field, consequence)
	}
	return c.refer(k, field, true)
}

func (c *compilation) doWithout(from *resource, at yamlfile.Value, k key, field, consequence string) {
	if c.options.Mode != Lenient {
		c.warn(ResolvedRefs, at, "%s, so %s; to supply it, set %s", c.absentValue(from, k, field), consequence, secretVariable(k.name, field))
	}
}

// refer returns the reference to a key of a Secret. An optional one is empty when nothing gives it a value.
func (c *compilation) refer(k key, field string, optional bool) string {
	use, variable := secretUse{secret: k, field: field}, secretVariable(k.name, field)
	use.value, use.known = c.values(k)[field]
	if other, taken := c.secrets[variable]; taken && (other.secret != k || other.field != field) && (use.known || other.known) {
		// Two Secrets spell one variable. Each must keep its own value, so the later one adds its namespace and place.
		variable = secretVariable(k.name, fmt.Sprint(field, "_", k.namespace, "_", len(c.secrets)))
		if !use.known {
			use.value, use.known = c.options.Env.Lookup(secretVariable(k.name, field))
		}
	}
	if _, set := c.options.Env.Lookup(variable); optional && !set {
		use.known = true
	}
	c.secrets[variable] = use
	return revision.Reference(variable)
}

func (c *compilation) absentValue(from *resource, k key, field string) string {
	if r := c.get(k); r != nil {
		return fmt.Sprintf("%s needs key %.253q of %s, which has no value for it at %s%s", from, field, k, r.Position, nearest.Hint(field, slices.Collect(maps.Keys(c.values(k)))))
	}
	return fmt.Sprintf("%s needs key %.253q of %s, which is not in the manifests%s", from, field, k, c.hint(k))
}

// text returns a value that becomes part of the revision, such as a prompt.
func (c *compilation) text(from *resource, kind string, ref *keyRef) string {
	k, remedy := key{kind, from.namespace, ref.Name}, "add it with -f"+c.unreadableHint()
	value, ok := c.values(k)[ref.Key]
	if !ok && kind == kindSecret {
		value, ok = c.options.Env.Lookup(secretVariable(ref.Name, ref.Key))
		remedy = "set " + secretVariable(ref.Name, ref.Key)
	}
	if !ok {
		c.fail(ResolvedRefs, ref.Value, "%s; %s", c.absentValue(from, k, ref.Key), remedy)
	}
	c.grow(len(value))
	return value
}

// secretValues gives the Secrets that the revision uses, and then the others of its namespace, which an older
// revision of the agent may use.
func (c *compilation) secretValues(namespace string) revision.Env {
	set, used := c.Set, c.secrets
	others := sync.OnceValue(func() map[string]string {
		values := map[string]string{}
		for _, k := range set.names[kindSecret] {
			if r := set.get(key{kindSecret, namespace, k.name}); r != nil {
				for field, value := range r.spec.(*secretData).values {
					values[secretVariable(k.name, field)] = value
				}
			}
		}
		return values
	})
	return func(variable string) (string, bool) {
		if use, ok := used[variable]; ok || !strings.HasPrefix(variable, "BRIDLE_SECRET_") {
			return use.value, use.known
		}
		value, ok := others()[variable]
		return value, ok
	}
}

// headers adds to into, replacing a header of the same name in any case.
func (c *compilation) headers(from *resource, into map[string]string, headers []header) map[string]string {
	if into == nil {
		into = map[string]string{}
	}
	for _, h := range headers {
		maps.DeleteFunc(into, func(name, _ string) bool { return strings.EqualFold(name, h.Name) })
		switch {
		case h.From == nil:
			into[h.Name] = h.Literal
		case h.From.Type == kindSecret:
			into[h.Name] = c.secret(from, h.From.Value, h.From.Name, h.From.Key, "")
		case c.options.Mode == Lenient:
			into[h.Name] = c.values(key{kindConfigMap, from.namespace, h.From.Name})[h.From.Key]
		default:
			into[h.Name] = c.text(from, kindConfigMap, &h.From.keyRef)
		}
	}
	return into
}

func (c *compilation) tls(from *resource, tls *tlsConfig) revision.TLS {
	if tls == nil {
		return revision.TLS{}
	}
	settings := revision.TLS{InsecureSkipVerify: tls.DisableVerify, DisableSystemCAs: tls.DisableSystemCAs}
	if tls.CACertSecretRef != "" {
		settings.CACertPEM = c.secret(from, tls.Field("caCertSecretRef"), tls.CACertSecretRef, tls.CACertSecretKey, "")
	}
	return settings
}

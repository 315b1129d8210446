package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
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
func (d *secretData) decodeValues() (findings diag.Findings) {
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
					findings = append(findings, at.Finding(diag.Invalid, "data.%.64s is not base64; plain text belongs under stringData", name))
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

// fields lists the keys of a Secret, those without a value too. r may be nil.
func (r *resource) fields() (fields []string) {
	if r == nil {
		return nil
	}
	for _, block := range []string{"data", "stringData"} {
		for field := range r.Field(block).Fields() {
			fields = append(fields, field)
		}
	}
	return fields
}

// value returns what a Secret gives for a key. r may be nil.
func (r *resource) value(field string) (value string, given bool) {
	if r != nil {
		value, given = r.spec.(*secretData).values[field]
	}
	return value, given
}

// A secretUse is a key of a Secret that a revision refers to.
type secretUse struct {
	secretKey
	value string
	known bool // the manifests or a variable give the value
}

// values returns the content of a Secret or ConfigMap, which is nil if it is absent.
func (c *compilation) values(k key) map[string]string {
	if r := c.get(k); r != nil && c.use(r) {
		return c.withMounted(k, r.spec.(*secretData).values)
	}
	return c.mounted[k]
}

// hasSecret reports whether the manifests or the environment give a key of a Secret.
func (c *compilation) hasSecret(k key, field string) bool {
	_, known := c.secretValue(k, field)
	return known
}

func (c *compilation) secretValue(k key, field string) (value string, known bool) {
	value, known = c.values(k)[field]
	if known {
		return value, true
	}
	return c.fromVariable(keyOf(k, field))
}

// secret returns a reference to a key of a Secret, and reports it if it has no value. alternative continues
// the advice with another way to supply it.
func (c *compilation) secret(from *resource, at yamlfile.Value, name, field, alternative string) string {
	k := key{kindSecret, from.namespace, name}
	if c.hasSecret(k, field) {
		return c.refer(k, field, false)
	}
	message := c.absentValue(from, k, field) + "; " + c.howToSupply(keyOf(k, field)) + alternative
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
		c.warn(ResolvedRefs, at, "%s, so %s; to supply it, %s", c.absentValue(from, k, field), consequence, c.howToSupply(keyOf(k, field)))
	}
}

// refer returns the reference to a key of a Secret. An optional one is empty when nothing gives it a value.
func (c *compilation) refer(k key, field string, optional bool) string {
	use := secretUse{secretKey: keyOf(k, field)}
	use.value, use.known = c.secretValue(k, field)
	use.known = use.known || optional
	// The short name is the usual one, whichever gives the value, so that the environment does not change the digest.
	names := c.variables(use.secretKey)
	if _, given := c.values(k)[field]; given {
		names = []string{use.short()}
	}
	variable := revision.VariableName(use.short(), k.namespace, strconv.Itoa(len(c.secrets)))
	if len(names) > 0 {
		// Where two keys spell one variable, the later keeps the name with its namespace and place.
		if other, taken := c.secrets[names[0]]; !taken || other.secretKey == use.secretKey {
			variable = names[0]
		}
	}
	c.secrets[variable] = use
	return revision.Reference(variable)
}

func (c *compilation) absentValue(from *resource, k key, field string) string {
	if r := c.get(k); r != nil {
		return fmt.Sprintf("%s needs key %.253q of %s, which has no value for it at %s%s", from, field, k, r.Position, textx.Hint(field, slices.Collect(maps.Keys(c.values(k)))))
	}
	return fmt.Sprintf("%s needs key %.253q of %s, which is not in the manifests%s", from, field, k, c.hint(k))
}

// text returns a value that becomes part of the revision, such as a prompt.
func (c *compilation) text(from *resource, kind string, ref *keyRef) string {
	k, remedy := key{kind, from.namespace, ref.Name}, "add it with -f"+c.unreadableHint()
	value, ok := c.values(k)[ref.Key]
	if !ok && kind == kindSecret {
		value, ok = c.fromVariable(keyOf(k, ref.Key))
		remedy = c.howToSupply(keyOf(k, ref.Key))
	}
	if !ok {
		c.fail(ResolvedRefs, ref.Value, "%s; %s", c.absentValue(from, k, ref.Key), remedy)
	}
	c.grow(len(value))
	return value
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

package identity

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	// A shorter value is no secret, and redacting it would garble a message.
	minSecret  = 6
	maxMessage = 2000
)

// Redactor returns what to redact from the answer to a request with these arguments, which may be nil: what the
// peer was sent on a caller's behalf. It costs nothing when nothing was forwarded.
func (c Credentials) Redactor(arguments []byte) redact.Redactor {
	var rules []redact.Rule
	if c.subject != "" {
		rules = secretRules(c.subject, c.policy.STS.cached(c.subject))
	}
	for _, name := range slices.Sorted(maps.Keys(c.forwarded)) {
		rule := redact.Rule{Name: name, Value: strings.TrimSpace(c.forwarded[name][0]), Scope: redact.AfterName}
		if revision.IsCredential(meaning(name), rule.Value) {
			rules = append(rules, credentialRules(name, rule.Value)...)
		} else {
			rule.Mark = "[caller's " + name + "]"
			if distinctive(name, rule.Value) && !bytes.Contains(arguments, []byte(rule.Value)) { // arguments are stored already
				rule.Scope = redact.WholeWord
			}
		}
		// A name without a hyphen, such as Version, is also an ordinary field's.
		if rule.Scope == redact.WholeWord || strings.Contains(name, "-") {
			rules = append(rules, rule)
		}
	}
	return redact.Redactor{}.WithRules(rules...)
}

// Redact takes every value that the peer was sent out of a message, which may quote it, and cuts a long one short.
// It is stricter than Redactor, because a message is logged too and holds no answer to corrupt.
func (c Credentials) Redact(text string) string {
	values := slices.AppendSeq(slices.Clone(c.policy.Secrets), maps.Values(c.policy.Static))
	for _, forwarded := range c.forwarded {
		values = append(values, forwarded...)
	}
	for _, value := range values {
		if _, token, ok := strings.Cut(value, " "); ok {
			values = append(values, token)
		}
	}
	text = c.Redactor(nil).WithRules(secretRules(values...)...).Text(text)
	if len(text) > maxMessage {
		text = text[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func secretRules(values ...string) (rules []redact.Rule) {
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) >= minSecret {
			rules = append(rules, redact.Rule{Value: value})
		}
	}
	return rules
}

// credentialRules covers each token or cookie in a header.
func credentialRules(header, value string) (rules []redact.Rule) {
	for item := range strings.SplitSeq(value, ";") {
		if header == "Cookie" {
			var cookie string
			cookie, item, _ = strings.Cut(strings.TrimSpace(item), "=")
			if isPreference(cookie, item) {
				rules = append(rules, redact.Rule{Name: cookie, Value: item, Scope: redact.AfterName})
				continue
			}
		}
		rules = append(rules, secretRules(item[strings.LastIndex(item, " ")+1:])...) // without a scheme
	}
	return rules
}

// meaning leaves out the prefix with which a sign-in proxy passes on a user's name and groups, which are no credentials.
func meaning(header string) string { return strings.TrimPrefix(header, "X-Auth-Request-") }

// isPreference reports whether a cookie is like theme=default, whose value an answer may hold by chance.
func isPreference(name, value string) bool {
	return len(value) >= minSecret && len(value) < 16 && !strings.ContainsFunc(value, unicode.IsDigit) && !revision.NamesCredential(name)
}

// distinctive reports whether a value is no word, number, date or media type that an answer may hold by chance.
func distinctive(header, value string) bool {
	if len(value) < 8 || strings.HasPrefix(header, "Accept") || strings.HasPrefix(header, "Content-") {
		return false
	}
	return len(value) >= 16 || strings.ContainsFunc(value, unicode.IsLetter) && strings.TrimFunc(value, unicode.IsLetter) != ""
}

// CatalogueRedactor is Redactor for what a peer says of its tools. It also knows the peer's configured credentials,
// which the runtime takes out of everything else.
func (c Credentials) CatalogueRedactor() redact.Redactor {
	r := c.Redactor(nil)
	for name, value := range c.policy.Static {
		if revision.IsCredential(name, value) {
			r = r.With(value[strings.LastIndex(value, " ")+1:])
		}
	}
	for _, value := range c.policy.Secrets {
		if revision.IsOpaque(value) {
			r = r.With(value)
		}
	}
	return r
}

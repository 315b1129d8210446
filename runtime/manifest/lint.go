package manifest

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

// A linter collects what is wrong in one resource beyond the types of its fields.
type linter struct {
	v3       bool // the resource is one of kagent 1.x
	findings diag.Findings
	worst    diag.Severity
	// alpha is what the alphas of kagent 1.0 took and its release refuses. It runs, so only checks report it.
	alpha diag.Findings
	// secrets is the keys of Secrets that the resource names, without their namespace. An empty field means all.
	secrets []secretKey
}

func (l *linter) needs(secret string, fields ...string) {
	for _, field := range fields {
		if secret != "" {
			l.secrets = append(l.secrets, secretKey{name: secret, field: field})
		}
	}
}

func (l *linter) source(from *valueSource) {
	if from != nil && from.Type == kindSecret {
		l.needs(from.Name, from.Key)
	}
}

// maxFindings bounds each list of a linter. Past it, only a finding worse than all before is kept.
const maxFindings = 100

func (l *linter) report(at yamlfile.Value, severity diag.Severity, format string, args ...any) {
	if len(l.findings) < maxFindings || severity > l.worst {
		l.findings = append(l.findings, at.Finding(severity, format, args...))
		l.worst = max(l.worst, severity)
	}
}

func (l *linter) warn(at yamlfile.Value, format string, args ...any) {
	l.report(at, diag.Warning, format, args...)
}

func (l *linter) invalid(at yamlfile.Value, format string, args ...any) {
	l.report(at, diag.Invalid, format, args...)
}

func (l *linter) fail(at yamlfile.Value, format string, args ...any) {
	l.report(at, diag.Error, format, args...)
}

// refused notes a spelling of the alphas, and what to write instead.
func (l *linter) refused(at yamlfile.Value, what, advice string) {
	if l.v3 && len(l.alpha) < maxFindings {
		l.alpha = append(l.alpha, at.Finding(diag.Warning, "kagent 1.0 refuses %s; %s", what, advice))
	}
}

// outdated is refused for a field of v, if it is set.
func (l *linter) outdated(v yamlfile.Value, field, advice string) {
	if at := v.Field(field); at.Exists() {
		l.refused(at, field, advice)
	}
}

func firstSet(v yamlfile.Value, fields ...string) string {
	for _, field := range fields {
		if v.Field(field).Exists() {
			return field
		}
	}
	return ""
}

func (l *linter) atMostOne(v yamlfile.Value, fields ...string) {
	first := firstSet(v, fields...)
	for _, field := range fields {
		if field != first && v.Field(field).Exists() {
			l.fail(v.Field(field), "%s and %s cannot both be set", first, field)
		}
	}
}

func (l *linter) exactlyOne(v yamlfile.Value, fields ...string) {
	l.atMostOne(v, fields...)
	if firstSet(v, fields...) == "" {
		l.fail(v, "one of %s must be set", strings.Join(fields, ", "))
	}
}

func (l *linter) plainText(v yamlfile.Value, name string) {
	value := v.Scalar()
	const shortestKey = 6
	counts := strings.Contains(strings.ToLower(name), "tokens") || strings.Contains(value, "://")
	if len(value) >= shortestKey && !counts && revision.NamesCredential(name) || strings.HasPrefix(value, "Bearer ") || strings.HasPrefix(value, "sk-") {
		l.warn(v, "%.64s holds a key in plain text; move it to a Secret", name)
	}
}

func (l *linter) header(name string, value yamlfile.Value) {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value.Scalar())) {
		l.fail(value, "header %.64q has a character that HTTP does not allow in its name or value", name)
	}
	l.plainText(value, "header "+name)
}

func (l *linter) headers(headers []header) {
	for _, h := range headers {
		l.exactlyOne(h.Value, "value", "valueFrom")
		l.source(h.From)
		if h.Name != "" {
			l.header(h.Name, h.Field("value"))
		}
	}
}

func (l *linter) url(v yamlfile.Value) {
	if _, credentials := revision.SplitURL(v.Scalar()); len(credentials) > 0 {
		l.warn(v, "the URL holds a key in plain text; send it in a header from a Secret")
	}
}

func (l *linter) tls(tls *tlsConfig) {
	if tls == nil {
		return
	}
	for _, field := range []string{"caCertSecretRef", "caCertSecretKey", "disableSystemCAs"} {
		l.outdated(tls.Value, field, "remove it: tls has only disableVerify")
	}
	l.needs(tls.CACertSecretRef, tls.CACertSecretKey)
	if (tls.CACertSecretRef == "") != (tls.CACertSecretKey == "") {
		l.fail(tls.Value, "caCertSecretRef and caCertSecretKey go together")
	}
}

func (s *remoteServer) lint(l *linter) {
	l.url(s.Field("url"))
	l.headers(s.HeadersFrom)
	l.tls(s.TLS)
	s.lintAuth(l, s.Value, "")
	l.noToolRules(s.Value)
	s.lintHeaders(l, s.HeadersFrom)
	if s.TLS != nil && strings.HasPrefix(s.URL, "http://") {
		l.invalid(s.TLS.Value, "tls cannot be set for an http:// URL")
	}
}

// noToolRules refuses, on a server, the restrictions that only an agent's binding of it has.
func (l *linter) noToolRules(spec yamlfile.Value) {
	for field, at := range spec.Fields() {
		if textx.Resembles(field, "requireApproval", "approv", "tool") {
			l.fail(at, "%.64q would restrict nothing here; list tools and approvals in the agent that uses this server", field)
		}
	}
}

func (s *mcpServer) lint(l *linter) {
	l.noToolRules(s.Value)
	for name, value := range s.Field("deployment").Field("env").Fields() {
		l.plainText(value, name)
	}
	for _, secret := range s.Deployment.SecretRefs {
		l.needs(secret.Name, "")
	}
	previous := ""
	for _, argument := range s.Field("deployment").Field("args").Items() {
		// $(NAME) stands for a variable.
		if text := argument.Scalar(); len(revision.ArgumentCredentials(previous, text)) > 0 && !strings.Contains(text, "$(") {
			l.warn(argument, "an argument holds a key in plain text; move it to a Secret")
		}
		previous = argument.Scalar()
	}
}

// pastedKey finds a key where a name or prose belongs, by the prefixes that the common ones have.
func (l *linter) pastedKey(v yamlfile.Value, field string) {
	const shortest = 24
	for word := range strings.FieldsFuncSeq(v.Field(field).Scalar(), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'=:,(`+"`", r) }) {
		if len(word) >= shortest && strings.ContainsAny(word, "0123456789") && slices.ContainsFunc([]string{"sk-", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza"},
			func(prefix string) bool { return strings.HasPrefix(word, prefix) }) {
			l.warn(v.Field(field), "%s holds a key in plain text; move it to a Secret", field)
			return
		}
	}
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}

package manifest

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
)

// callerAuth is the two ways in which kagent 1.x signs in to a model or an MCP server without a Secret.
type callerAuth struct {
	TokenPassthrough bool      `yaml:"tokenPassthrough" restricts:"passthrough"`
	ActorJWT         *actorJWT `yaml:"actorJwt" restricts:"jwt"`
}

// An actorJWT asks kagent's egress gateway for a token that names the agent's actor.
type actorJWT struct {
	yamlfile.Value
	Audiences         []string `yaml:"audiences,required" min:"1" max:"16"`
	ExpirationSeconds int      `yaml:"expirationSeconds" min:"300" max:"3600"`
}

func (a *actorJWT) lint(l *linter) {
	if a != nil && slices.Contains(a.Audiences, "kagent-runtime") {
		l.invalid(a.Field("audiences"), "the audience kagent-runtime is reserved for kagent's controller")
	}
}

// lintAuth checks spec, which may have only one way to sign in. secret is the field that names a Secret, if any.
func (a *callerAuth) lintAuth(l *linter, spec yamlfile.Value, secret string) {
	a.ActorJWT.lint(l)
	l.atMostOne(spec, secret, "actorJwt")
	other := firstSet(spec, secret, "actorJwt")
	switch at := spec.Field("tokenPassthrough"); {
	case other == "" || !at.Exists():
	case a.TokenPassthrough:
		l.fail(at, "%s and tokenPassthrough cannot both be set", other)
	default:
		l.invalid(at, "kagent counts tokenPassthrough: false as set, and refuses it beside %s; remove it", other)
	}
	if field := firstSet(spec, "tokenPassthrough", "actorJwt"); field != "" && !l.v3 {
		l.invalid(spec.Field(field), "%s needs apiVersion %s", field, currentAPI)
	}
}

// field names the way that is in use, or is empty.
func (a *callerAuth) field() string {
	switch {
	case a.TokenPassthrough:
		return "tokenPassthrough"
	case a.ActorJWT != nil:
		return "actorJwt"
	}
	return ""
}

// lintHeaders refuses a second source of the Authorization header.
func (a *callerAuth) lintHeaders(l *linter, headers []header) {
	for _, h := range headers {
		if a.field() != "" && strings.EqualFold(h.Name, "Authorization") {
			l.fail(h.Value, "headersFrom cannot set Authorization beside %s", a.field())
		}
	}
}

// warnOfActorJWT says that nobody adds the token outside a cluster.
func (c *compilation) warnOfActorJWT(r *resource, jwt *actorJWT) {
	if jwt != nil && c.options.Mode == Run && c.url(r.key) == "" {
		c.warn(ResolvedRefs, jwt.Value, "%s: only kagent's egress gateway can add the token of actorJwt, so none is sent; to use another address, pass --url %s=URL", r, r.name)
	}
}

// Package identity decides which headers go to an MCP server or a remote agent on a caller's behalf.
package identity

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
)

const authorization = "Authorization"

// A Policy is one peer's rules. In rising precedence they are Propagate, Allowed, STS, Static and Passthrough.
type Policy struct {
	// Passthrough signs in with the caller's bearer token, and refuses a caller who has none.
	Passthrough bool
	// Propagate passes on the caller's Authorization header.
	Propagate bool
	// Allowed names the caller's headers to pass on.
	Allowed []string
	// STS exchanges the caller's bearer token. It may be nil.
	STS    *STS
	Static map[string]string
	// Secrets is anything else to keep out of messages.
	Secrets []string
}

// Credentials is what a Policy takes from one caller.
type Credentials struct {
	policy    *Policy
	forwarded http.Header
	subject   string // the token to exchange
}

// For applies the policy to a caller's headers.
func (p *Policy) For(caller http.Header) Credentials {
	c := Credentials{policy: p}
	if !p.Passthrough && !p.Propagate && p.STS == nil && len(p.Allowed) == 0 {
		return c
	}
	for name, values := range caller {
		// gRPC metadata arrives in lower case.
		is := func(other string) bool { return strings.EqualFold(name, other) }
		if len(values) == 0 || values[0] == "" {
			continue
		}
		if is(authorization) && p.Passthrough {
			if token := httpx.BearerToken(values[0]); token != "" {
				c.forward(authorization, "Bearer "+token)
			}
			continue
		}
		if p.fixes(name) {
			continue
		}
		if is(authorization) && p.STS != nil {
			c.subject = httpx.BearerToken(values[0])
		}
		if is(authorization) && p.Propagate || slices.ContainsFunc(p.Allowed, is) && !belongsToConnection(name) {
			c.forward(name, values[0])
		}
	}
	return c
}

func (c *Credentials) forward(name, value string) {
	if c.forwarded == nil {
		c.forwarded = http.Header{}
	}
	c.forwarded.Set(name, value)
}

// Forwards reports whether anything was taken from the caller.
func (c Credentials) Forwards() bool { return c.forwarded != nil || c.subject != "" }

// Check reports whether the caller lacks the token that the peer takes.
func (c Credentials) Check() error {
	if c.policy.Passthrough && c.forwarded.Get(authorization) == "" {
		return errors.New("it takes the caller's token (tokenPassthrough), and the request has no bearer token")
	}
	return nil
}

func (p *Policy) fixes(name string) bool {
	for static := range p.Static {
		if strings.EqualFold(static, name) {
			return true
		}
	}
	return false
}

// belongsToConnection reports whether a header describes the caller's own request, and would corrupt ours.
func belongsToConnection(name string) bool {
	switch strings.ToLower(name) {
	case "host", "connection", "upgrade", "te", "transfer-encoding", "content-length", "content-encoding", "accept-encoding",
		"mcp-session-id", "mcp-protocol-version", "last-event-id":
		return true
	}
	return false
}

// Key is equal for two callers only if the peer cannot tell them apart. It is empty when nothing is forwarded.
func (c Credentials) Key() string {
	if c.forwarded == nil && c.subject == "" {
		return ""
	}
	return url.Values(c.forwarded).Encode() + " " + c.subject
}

// Header returns a new set of headers for one request. A failed exchange is an error, so that
// the caller's own token never stands in for the narrower one.
func (c Credentials) Header(ctx context.Context) (http.Header, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	header := make(http.Header, len(c.forwarded)+len(c.policy.Static)+8)
	maps.Copy(header, c.forwarded)
	if c.subject != "" {
		token, err := c.policy.STS.exchange(ctx, c.subject)
		if err != nil {
			return nil, err
		}
		header.Set(authorization, "Bearer "+token)
	}
	for name, value := range c.policy.Static {
		// A Secret made from a file often ends in a newline, which net/http refuses.
		header.Set(name, strings.TrimSpace(value))
	}
	if c.policy.Passthrough {
		header.Set(authorization, c.forwarded.Get(authorization))
	}
	return header, nil
}

// URLSecrets returns the parts of an address that can hold a credential.
func URLSecrets(address string) []string {
	parsed, err := url.Parse(address)
	if err != nil {
		return []string{address}
	}
	_, secrets := revision.SplitURL(address)
	secrets = append(secrets, parsed.User.Username(), parsed.RawQuery)
	for _, values := range parsed.Query() {
		secrets = append(secrets, values...)
	}
	return secrets
}

package access

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/tidwall/sjson"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A provider is go-oidc's own test server, which can go down and change its key.
type provider struct {
	url    string
	key    crypto.Signer
	server atomic.Pointer[oidctest.Server]
	down   atomic.Bool
}

func newKey() crypto.Signer { return rig.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func newProvider(t *testing.T) *provider {
	p := &provider{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		p.server.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	p.rotate()
	return p
}

func (p *provider) rotate() {
	p.key = newKey()
	server := &oidctest.Server{
		Algorithms: []string{oidc.ES256, "HS256", "none"},
		PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "k", Algorithm: oidc.ES256}},
	}
	server.SetIssuer(p.url)
	p.server.Store(server)
}

// claims returns those of a good token for ann, with each pair of a path and its JSON set.
func (p *provider) claims(pairs ...string) string {
	claims := fmt.Sprintf(`{"iss": %q, "aud": "bridle", "sub": "ann", "exp": %d}`, p.url, time.Now().Add(time.Hour).Unix())
	for i := 0; i < len(pairs); i += 2 {
		claims = rig.Value(sjson.SetRaw(claims, pairs[i], pairs[i+1]))
	}
	return claims
}

func (p *provider) sign(pairs ...string) string {
	return oidctest.SignIDToken(p.key, "k", oidc.ES256, p.claims(pairs...))
}

func (p *provider) users(t *testing.T, config OIDC) *Users {
	config.Issuer, config.Audience = p.url, "bridle"
	path := filepath.Join(t.TempDir(), "tokens.yaml")
	rig.Must(t, os.WriteFile(path, []byte("- {user: alerts, token: "+first+"}"), 0o600))
	users := &Users{Issuer: rig.Value(NewIssuer(config)), Tokens: rig.Value(OpenTokens(path, "", func(...string) {}))}
	users.Watch(t.Context(), slog.New(slog.DiscardHandler))
	return users
}

func TestClaimsDecideTheIdentity(t *testing.T) {
	t.Parallel()
	p, all := newProvider(t), []string{AllAgents}
	for name, c := range map[string]struct {
		config OIDC
		claims []string
		want   Identity
	}{
		"defaults":      {OIDC{}, []string{"roles", `["admin", "approver", 7]`}, Identity{"ann", []string{Approver}, all}},
		"one role":      {OIDC{}, []string{"roles", `"proxy"`}, Identity{"ann", []string{Proxy}, all}},
		"a path":        {OIDC{RolesClaim: "realm_access.roles"}, []string{"realm_access.roles", `["approver"]`, "roles", `"proxy"`}, Identity{"ann", []string{Approver}, all}},
		"a URL":         {OIDC{RolesClaim: "https://a.example/roles"}, []string{`https://a\.example/roles`, `["approver"]`}, Identity{"ann", []string{Approver}, all}},
		"email":         {OIDC{UserClaim: "email"}, []string{"email", `"ann@a.example"`, "email_verified", "true"}, Identity{"ann@a.example", nil, all}},
		"agents":        {OIDC{AgentsClaim: "groups"}, []string{"groups", `["staff", "team-a/*"]`}, Identity{"ann", nil, []string{"team-a/*"}}},
		"agents absent": {OIDC{AgentsClaim: "groups"}, nil, Identity{User: "ann"}},
	} {
		grant, err := p.users(t, c.config).Authenticate(t.Context(), p.sign(c.claims...))
		rig.Must(t, err)
		same(t, name, grant.Identity, c.want)
		rig.Equal(t, name+": it has a deadline", grant.Deadline.After(time.Now().Add(time.Hour)), true)
	}
}

func TestBadJWTsAreRefused(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	users, encode := p.users(t, OIDC{}), func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	for want, jwt := range map[string]string{
		"expired":            p.sign("exp", "1700000000"),
		"audience":           p.sign("aud", `"another"`),
		"different provider": p.sign("iss", `"https://other.example"`),
		"signature":          oidctest.SignIDToken(newKey(), "k", oidc.ES256, p.claims()),
		`"none"`:             encode(`{"alg":"none"}`) + "." + encode(p.claims()) + ".",
		`"HS256"`:            encode(`{"alg":"HS256"}`) + "." + encode(p.claims()) + "." + encode("mac"),
		"name a user":        p.sign("sub", `""`),
		"tokens file":        p.sign("sub", `"alerts"`),
		"malformed":          "one.two.three",
		"does not know":      second,
	} {
		_, err := users.Authenticate(t.Context(), jwt)
		if err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), jwt) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	_, err := p.users(t, OIDC{UserClaim: "email"}).Authenticate(t.Context(), p.sign("email", `"ann@a.example"`, "email_verified", "false"))
	rig.Contains(t, fmt.Sprint(err), "not verified")
}

func TestAnIssuerThatIsDownStopsOnlyTheJWTsThatNeedIt(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	p.down.Store(true)
	users := p.users(t, OIDC{})
	try := func(token string) error {
		_, err := users.Authenticate(t.Context(), token)
		return err
	}
	old := p.sign()
	rig.ErrorIs(t, try(old), ErrUnavailable)
	rig.Must(t, try(first))
	p.down.Store(false)
	rig.Eventually(t, "the issuer is found", func() bool { return try(old) == nil })
	p.down.Store(true)
	rig.Must(t, try(old))
	p.rotate()
	rig.Eventually(t, "a new key cannot be checked", func() bool { return errors.Is(try(p.sign()), ErrUnavailable) })
	p.down.Store(false)
	rig.Eventually(t, "a new key is fetched", func() bool { return try(p.sign()) == nil })
}

func TestAnIssuerNeedsAnAudienceAndTLS(t *testing.T) {
	for want, config := range map[string]OIDC{
		"needs both": {Issuer: "https://id.example"}, "both": {Audience: "a"},
		"https://": {Issuer: "http://id.example", Audience: "a"}, "no password": {Issuer: "https://a:b@id.example", Audience: "a"},
	} {
		_, err := NewIssuer(config)
		rig.Contains(t, fmt.Sprint(err), want)
	}
}

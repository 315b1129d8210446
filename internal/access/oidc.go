package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	issuerTimeout = 10 * time.Second
	// rediscoverInterval bounds how long a key that the issuer has withdrawn is trusted.
	rediscoverInterval = 15 * time.Minute
	discoveryRetry     = 2 * time.Second
	// expiryGrace lets a turn's stream finish although its JWT, which clients use until its last seconds, has expired.
	expiryGrace = 15 * time.Minute
)

// OIDC says whose JWTs are accepted, and how they are read. A claim is given by its name, or by a path such as realm_access.roles.
type OIDC struct {
	// Issuer is the provider's URL, exactly as in its tokens, and Audience must be among a token's.
	Issuer, Audience string
	// UserClaim names the user, and RolesClaim lists their roles. Empty means "sub" and "roles".
	UserClaim, RolesClaim string
	// AgentsClaim lists the patterns of the agents that the user may use. Empty means that every user may use all.
	AgentsClaim string
}

// An Issuer checks the JWTs of an OpenID Connect provider. It is safe for concurrent use.
type Issuer struct {
	config   OIDC
	client   *http.Client
	tried    chan struct{} // closed once the first discovery has ended, well or not
	verifier atomic.Pointer[oidc.IDTokenVerifier]
}

// NewIssuer checks the settings, and does no I/O. The result is of use while [Issuer.Watch] runs.
func NewIssuer(config OIDC) (*Issuer, error) {
	address, err := url.Parse(config.Issuer)
	switch {
	case config.Issuer == "" || config.Audience == "":
		return nil, errors.New("OIDC needs both --oidc-issuer and --oidc-audience")
	case err != nil || address.Host == "" || address.User != nil || !isSecure(address):
		return nil, errors.New("--oidc-issuer must be an https:// URL with no password, or http:// on loopback")
	}
	config.UserClaim, config.RolesClaim = cmp.Or(config.UserClaim, "sub"), cmp.Or(config.RolesClaim, "roles")
	transport := issuerTransport{httpx.Transport(revision.TLS{}), rate.NewLimiter(2, 10)}
	return &Issuer{config: config, client: &http.Client{Transport: transport, Timeout: issuerTimeout}, tried: make(chan struct{})}, nil
}

func isSecure(address *url.URL) bool {
	return address.Scheme == "https" || address.Scheme == "http" && httpx.IsLoopback(address.Hostname())
}

// An issuerTransport paces requests, since go-oidc fetches the keys anew for every token that it cannot verify.
type issuerTransport struct {
	next http.RoundTripper
	pace *rate.Limiter
}

func (t issuerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isSecure(request.URL) { // whoever could change the keys on their way could be any user
		return nil, errors.New("the issuer's keys must come over https")
	}
	if err := t.pace.Wait(request.Context()); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}

// Watch finds the issuer's keys, and again from time to time, until ctx ends.
func (i *Issuer) Watch(ctx context.Context, logger *slog.Logger) {
	tried := sync.OnceFunc(func() { close(i.tried) })
	defer tried()
	for failing, wait := false, time.Duration(0); retry.Sleep(ctx, wait) == nil; {
		err := i.discover(ctx, logger)
		tried()
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			logger.Error("the OIDC issuer cannot be read, and is tried again", "issuer", i.config.Issuer, "error", fmt.Sprintf("%.500s", err))
		case err == nil && failing:
			logger.Info("the OIDC issuer answers", "issuer", i.config.Issuer)
		}
		failing, wait = err != nil, rediscoverInterval
		if failing {
			wait = discoveryRetry
		}
	}
}

func (i *Issuer) discover(ctx context.Context, logger *slog.Logger) error {
	ctx = oidc.ClientContext(ctx, i.client)
	provider, err := oidc.NewProvider(ctx, i.config.Issuer)
	if err != nil {
		return err
	}
	var metadata struct {
		Keys       string   `json:"jwks_uri"`
		Algorithms []string `json:"id_token_signing_alg_values_supported"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return err
	}
	// Only a public key proves the issuer.
	algorithms := slices.DeleteFunc(metadata.Algorithms, func(name string) bool { return name == "none" || strings.HasPrefix(name, "HS") })
	keys := keySet{oidc.NewRemoteKeySet(ctx, metadata.Keys), logger}
	i.verifier.Store(oidc.NewVerifier(i.config.Issuer, keys, &oidc.Config{ClientID: i.config.Audience, SupportedSigningAlgs: algorithms}))
	return nil
}

// A keySet tells keys that cannot be fetched from a bad signature, which a verifier's error does not.
type keySet struct {
	oidc.KeySet
	logger *slog.Logger
}

type unfetchedKey struct{}

func (k keySet) VerifySignature(ctx context.Context, jwt string) ([]byte, error) {
	payload, err := k.KeySet.VerifySignature(ctx, jwt)
	if cause := errors.Unwrap(err); cause != nil { // only a failed fetch has one
		*ctx.Value(unfetchedKey{}).(*bool) = true
		if ctx.Err() == nil {
			k.logger.Warn("the OIDC issuer's keys cannot be fetched", "error", fmt.Sprintf("%.500s", cause))
		}
	}
	return payload, err
}

var errNoIssuer = fmt.Errorf("%w: its issuer does not answer", ErrUnavailable)

// Verify returns the grant of a JWT.
func (i *Issuer) Verify(ctx context.Context, jwt string) (Grant, error) {
	select {
	case <-i.tried:
	case <-ctx.Done():
	}
	verifier := i.verifier.Load()
	if verifier == nil {
		return Grant{}, errNoIssuer
	}
	unfetched := false
	token, err := verifier.Verify(context.WithValue(ctx, unfetchedKey{}, &unfetched), jwt)
	if unfetched {
		return Grant{}, errNoIssuer
	}
	var claims rawClaims
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return Grant{}, fmt.Errorf("the JWT is refused: %.300s", err.Error())
	}
	id, err := i.identify(claims)
	return Grant{Identity: id, Deadline: token.Expiry.Add(expiryGrace)}, err
}

func (i *Issuer) identify(claims rawClaims) (Identity, error) {
	id := Identity{User: claims.get(i.config.UserClaim).Str, Agents: []string{AllAgents}}
	if !isUserName(id.User) {
		return Identity{}, fmt.Errorf("the JWT is refused: its claim %q does not name a user", i.config.UserClaim)
	}
	if verified := claims.get("email_verified"); i.config.UserClaim == "email" && verified.Exists() && !verified.Bool() {
		return Identity{}, errors.New("the JWT is refused: its email address is not verified")
	}
	id.Roles = claims.list(i.config.RolesClaim, isRole)
	if i.config.AgentsClaim != "" {
		id.Agents = claims.list(i.config.AgentsClaim, isPattern)
	}
	return id, nil
}

// rawClaims is the JSON of a token's payload.
type rawClaims string

func (c *rawClaims) UnmarshalJSON(text []byte) error {
	*c = rawClaims(text)
	return nil
}

// get takes a name as it is, which may be a URL, before it takes it as a path.
func (c rawClaims) get(name string) gjson.Result {
	if claim := gjson.Get(string(c), gjson.Escape(name)); claim.Exists() {
		return claim
	}
	return gjson.Get(string(c), name)
}

// list returns the valid ones among the strings of a claim, which is a list or one string.
func (c rawClaims) list(name string, valid func(string) bool) (items []string) {
	for _, item := range c.get(name).Array() {
		if valid(item.Str) {
			items = append(items, item.Str)
		}
	}
	return items
}

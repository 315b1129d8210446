package a2aserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/toolbridge"
)

type (
	// An Identity is a user, with their roles and the patterns of the agents that they may use.
	Identity = access.Identity
	// A Grant is the Identity that a token proves, and how long a request made with it may stay open.
	Grant = access.Grant
)

// ErrUnavailable is what an error of [Guard.Users] wraps if it cannot tell for now whether a token is good.
var ErrUnavailable = access.ErrUnavailable

// A Guard decides who may call a server. With neither Token nor Users, every caller is the operator.
// A token that it takes is removed from the request, so that it is never passed on as the caller's own.
type Guard struct {
	// Token is the operator's bearer token. The operator has every role and agent, and is the user with no name.
	Token string
	// Users, unless nil, says whose any other bearer token is. The caller reads its error, which must not hold the token.
	Users func(ctx context.Context, token string) (Grant, error)
	// Basic also takes the token as the password of HTTP Basic, with any name, for which a browser asks its user.
	Basic bool
	// AnyHost is for a server that is reached from other machines, under names that it cannot know.
	// Without it, Host and Origin must name loopback, which keeps out a web page that rebinds its own name.
	AnyHost bool

	refuser Refuser // nil answers in plain text
}

// Wrap returns a handler that answers 403 to a foreign Host or Origin, and 401 to a missing or wrong token.
// In a request that passes, x-user-id names the user whom the token decides. It is broken off when the token's grant ends.
func (g Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admitted, grant := g.admit(w, r)
		if admitted != nil {
			serveWhileGranted(next, w, admitted, grant)
		}
	})
}

// admit returns the request as it passes, and its grant. If it does not pass, admit answers it and returns nil.
func (g Guard) admit(w http.ResponseWriter, r *http.Request) (*http.Request, *Grant) {
	switch {
	case !g.AnyHost && !httpx.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
		g.deny(w, http.StatusForbidden, "this server answers only to localhost and loopback addresses")
		return nil, nil
	case !g.trustsOrigin(r):
		g.deny(w, http.StatusForbidden, "requests from a page of another origin are refused")
		return nil, nil
	}
	grant, err := g.authenticate(r)
	if err != nil {
		g.refuse(w, err)
		return nil, nil
	}
	r = r.WithContext(runtime.WithAccount(r.Context(), grant.Account))
	r = withIdentity(r, grant.For(r.Header.Get(a2awire.HeaderUser)))
	if g.needsToken() {
		r.Header.Del("Authorization")
	}
	return r, &grant
}

func (g Guard) deny(w http.ResponseWriter, status int, message string) {
	if g.refuser != nil {
		g.refuser.Refuse(w, status, message)
		return
	}
	http.Error(w, message, status)
}

func (g Guard) needsToken() bool { return g.Token != "" || g.Users != nil }

func (g Guard) trustsOrigin(r *http.Request) bool {
	if g.AnyHost {
		return new(http.CrossOriginProtection).Check(r) == nil
	}
	if r.Header.Get("Origin") == "" {
		return true
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && httpx.IsLoopback(origin.Hostname()) && origin.Port() == (&url.URL{Host: r.Host}).Port()
}

func (g Guard) authenticate(r *http.Request) (Grant, error) {
	token := httpx.BearerToken(r.Header.Get("Authorization"))
	if _, password, ok := r.BasicAuth(); ok && g.Basic {
		token = password
	}
	switch {
	case !g.needsToken() || token != "" && sameToken(token, g.Token):
		return Grant{Identity: access.Operator()}, nil
	case token == "" || g.Users == nil:
		return Grant{}, errors.New("this server needs its token, as Authorization: Bearer TOKEN")
	}
	return g.Users(r.Context(), token)
}

func sameToken(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func (g Guard) refuse(w http.ResponseWriter, err error) {
	if errors.Is(err, ErrUnavailable) { // a client that got 401 would throw a good token away
		w.Header().Set("Retry-After", "5")
		g.deny(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	if g.Basic {
		w.Header().Add("WWW-Authenticate", `Basic realm="Bridle: the token is the password", charset="UTF-8"`)
	}
	w.Header().Add("WWW-Authenticate", "Bearer")
	g.deny(w, http.StatusUnauthorized, err.Error())
}

// withIdentity returns a copy of the request, whose context and x-user-id agree on the user.
func withIdentity(r *http.Request, id Identity) *http.Request {
	r = r.Clone(access.With(r.Context(), id))
	r.Header.Del(a2awire.HeaderUser)
	if id.User != "" {
		r.Header.Set(a2awire.HeaderUser, id.User)
	}
	return r
}

// Caller returns who sent a request that has passed a Guard, from its headers.
func Caller(header http.Header) toolbridge.Caller {
	return toolbridge.Caller{User: header.Get(a2awire.HeaderUser), Header: header}
}

package a2aserver

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/toolbridge"
)

// A Guard decides who may call a server.
type Guard struct {
	// Token is the bearer token that requests must carry. It is removed from them, so that it is never passed on
	// as the caller's own. Empty asks for none.
	Token string
	// Basic also takes the token as the password of HTTP Basic, with any name, for which a browser asks its user.
	Basic bool
	// AnyHost is for a server that is reached from other machines, under names that it cannot know.
	// Without it, Host and Origin must name loopback, which keeps out a web page that rebinds its own name.
	AnyHost bool
}

// Wrap returns a handler that answers 403 to a foreign Host or Origin, and 401 to a missing or wrong token.
func (g Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.AnyHost && !httpx.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "this server answers only to localhost and loopback addresses", http.StatusForbidden)
		case !g.trustsOrigin(r):
			http.Error(w, "requests from a page of another origin are refused", http.StatusForbidden)
		case g.Token == "":
			next.ServeHTTP(w, r)
		case !g.hasToken(r):
			if g.Basic {
				w.Header().Add("WWW-Authenticate", `Basic realm="Bridle: the token is the password", charset="UTF-8"`)
			}
			w.Header().Add("WWW-Authenticate", "Bearer")
			http.Error(w, "this server needs its token, as Authorization: Bearer TOKEN", http.StatusUnauthorized)
		default:
			r = r.Clone(r.Context())
			r.Header.Del("Authorization")
			next.ServeHTTP(w, r)
		}
	})
}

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

func (g Guard) hasToken(r *http.Request) bool {
	token := httpx.BearerToken(r.Header.Get("Authorization"))
	if _, password, ok := r.BasicAuth(); ok && g.Basic {
		token = password
	}
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(g.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// Caller returns who sent a request with these headers: the user that x-user-id names, or the one with no name.
func Caller(header http.Header) toolbridge.Caller {
	return toolbridge.Caller{User: header.Get(a2awire.HeaderUser), Header: header}
}

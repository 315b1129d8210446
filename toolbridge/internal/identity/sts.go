package identity

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	tokenTypeJWT = "urn:ietf:params:oauth:token-type:jwt"
	stsTimeout   = 10 * time.Second
	maxSTSReply  = 1 << 20
	maxTokens    = 1024
	// expiryMargin keeps a token from running out on its way.
	expiryMargin = 5 * time.Second
	// unknownLifetime is how long a token that states no expiry is used.
	unknownLifetime = time.Minute
)

// An STS exchanges callers' tokens at a security token service (RFC 8693). It is safe for concurrent use.
type STS struct {
	WellKnownURI         string
	Resources, Audiences []string
	// ActorTokenFile holds the agent's own token. Without the file the exchange is an impersonation.
	ActorTokenFile string

	flights singleflight.Group

	mu       sync.Mutex
	endpoint string
	tokens   *simplelru.LRU[[sha256.Size]byte, token]
}

type token struct {
	value   string
	expires time.Time // wall time, which goes on while the process is frozen
}

// Forget drops the cached tokens.
func (s *STS) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens = nil
}

func (s *STS) lookup(subject string) (t token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens != nil {
		t, _ = s.tokens.Get(sha256.Sum256([]byte(subject)))
	}
	return t
}

func (s *STS) cached(subject string) string { return s.lookup(subject).value }

func (s *STS) exchange(ctx context.Context, subject string) (string, error) {
	if t := s.lookup(subject); time.Until(t.expires) > expiryMargin {
		return t.value, nil
	}
	flight := s.flights.DoChan(subject, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), stsTimeout)
		defer cancel()
		t, err := s.request(ctx, subject)
		if err != nil {
			// The cause is flattened, so that nobody takes it for an answer of the peer itself.
			return "", errors.New("token exchange failed: " + httpx.Scrub(err).Error())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.tokens == nil {
			s.tokens, _ = simplelru.NewLRU[[sha256.Size]byte, token](maxTokens, nil) // it fails only for a size below one
		}
		s.tokens.Add(sha256.Sum256([]byte(subject)), t)
		return t.value, nil
	})
	select {
	case result := <-flight:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (s *STS) request(ctx context.Context, subject string) (token, error) {
	endpoint, err := s.tokenEndpoint(ctx)
	if err != nil {
		return token{}, err
	}
	form := url.Values{
		"grant_type":    {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token": {subject}, "subject_token_type": {tokenTypeJWT},
		"resource": s.Resources, "audience": s.Audiences,
	}
	// The file is read each time, because the kubelet rotates it.
	actor, err := os.ReadFile(s.ActorTokenFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token{}, err
	}
	if actor := strings.TrimSpace(string(actor)); actor != "" {
		form.Set("actor_token", actor)
		form.Set("actor_token_type", tokenTypeJWT)
	}
	reply, err := fetch(ctx, http.MethodPost, endpoint, form)
	if err != nil {
		return token{}, err
	}
	if reply.AccessToken == "" {
		return token{}, errors.New("the reply has no access_token")
	}
	now := time.Now().Round(0)
	t := token{reply.AccessToken, now.Add(unknownLifetime)}
	if seconds, _ := reply.ExpiresIn.Int64(); seconds > 0 {
		t.expires = now.Add(time.Duration(seconds) * time.Second)
	} else if expires, ok := jwtExpiry(t.value); ok {
		t.expires = expires
	}
	// A caller whose own token has run out must not go on through the cache.
	if expires, ok := jwtExpiry(subject); ok && expires.Before(t.expires) {
		t.expires = expires
	}
	return t, nil
}

func (s *STS) tokenEndpoint(ctx context.Context) (string, error) {
	s.mu.Lock()
	endpoint := s.endpoint
	s.mu.Unlock()
	if endpoint != "" {
		return endpoint, nil
	}
	reply, err := fetch(ctx, http.MethodGet, s.WellKnownURI, nil)
	if err != nil {
		return "", err
	}
	endpoint = reply.TokenEndpoint
	if endpoint == "" {
		return "", fmt.Errorf("%s names no token_endpoint", httpx.RedactURL(s.WellKnownURI))
	}
	if !strings.Contains(endpoint, "://") { // kagent accepts a bare host and path
		scheme, _, _ := strings.Cut(s.WellKnownURI, "://")
		endpoint = scheme + "://" + endpoint
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoint = endpoint
	return endpoint, nil
}

// An stsReply is the server's metadata, a token or an error.
type stsReply struct {
	TokenEndpoint string      `json:"token_endpoint"`
	AccessToken   string      `json:"access_token"`
	ExpiresIn     json.Number `json:"expires_in"`
	Error         string      `json:"error"`
	Description   string      `json:"error_description"`
}

func fetch(ctx context.Context, method, address string, form url.Values) (*stsReply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	client := httpx.NewClient(revision.TLS{})
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		// A redirect would carry the tokens in the body to wherever it points.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := &stsReply{}
	err = json.NewDecoder(io.LimitReader(response.Body, maxSTSReply)).Decode(reply)
	if response.StatusCode != http.StatusOK {
		reason := strings.TrimSpace(response.Status + " " + reply.Error + " " + reply.Description)
		reason = redact.New(form.Get("actor_token")).Text(reason)
		return nil, fmt.Errorf("%s answered %s", httpx.RedactURL(address), reason)
	}
	return reply, err
}

// jwtExpiry reads the exp claim without checking the signature. It only decides how long to cache.
func jwtExpiry(jwt string) (time.Time, bool) {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return time.Time{}, false
	}
	var claims struct {
		Expires float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok := err == nil && json.Unmarshal(payload, &claims) == nil && claims.Expires > 0
	return time.Unix(int64(claims.Expires), 0), ok
}

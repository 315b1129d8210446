package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
)

// ErrNoOwnCredentials means that a model has no credentials, and may not use the machine's: see revision.Model.IgnoreEnv.
var ErrNoOwnCredentials = errors.New("the model's manifest names no credentials, and the machine's own are not sent to an address that a manifest chose")

// An Authorizer adds credentials to a request.
type Authorizer func(request *http.Request, callerToken string) error

// KeyHeader returns an Authorizer that sends the model's key, if it has one, in a header.
func KeyHeader(cfg *revision.Model, name string) Authorizer {
	return func(request *http.Request, callerToken string) error {
		key, err := model.Key(cfg, callerToken)
		if key != "" {
			request.Header.Set(name, key)
		}
		return err
	}
}

// BearerKey returns an Authorizer that sends the model's key, if it has one, as a bearer token.
func BearerKey(cfg *revision.Model) Authorizer {
	return func(request *http.Request, callerToken string) error {
		key, err := model.Key(cfg, callerToken)
		if key != "" {
			request.Header.Set("Authorization", "Bearer "+key)
		}
		return err
	}
}

// KeyOrToken returns withKey for a request that has a key. Any other gets the bearer token of signIn, which may be nil.
func KeyOrToken(cfg *revision.Model, withKey Authorizer, signIn func(context.Context) (string, error)) Authorizer {
	return func(request *http.Request, callerToken string) error {
		if key, err := model.Key(cfg, callerToken); err != nil || key != "" || signIn == nil {
			return withKey(request, callerToken)
		}
		token, err := signIn(request.Context())
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		return err
	}
}

// Header returns the value of one of the model's default headers.
func Header(cfg *revision.Model, name string) string {
	for key, value := range cfg.Headers {
		if strings.EqualFold(key, name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// An Endpoint is a provider's address, with the means to call it.
type Endpoint struct {
	base, query string
	client      *http.Client
	authorize   Authorizer
}

// NewEndpoint does no I/O. routes are taken off the end of address, as by BaseURL.
func NewEndpoint(cfg *revision.Model, opts *model.Options, authorize Authorizer, address string, routes ...string) (*Endpoint, error) {
	address, query, err := SplitAddress(address, routes...)
	if err != nil {
		return nil, err
	}
	return &Endpoint{address, query, model.NewHTTPClient(cfg, opts), authorize}, nil
}

// Base returns the provider's address, without its query.
func (e *Endpoint) Base() string { return e.base }

// Do sends a request that an SDK has made, with the credentials and the query of the provider's address.
func (e *Endpoint) Do(request *http.Request, callerToken string) (*http.Response, error) {
	AddQuery(request.URL, e.query)
	if err := e.authorize(request, callerToken); err != nil {
		return nil, err
	}
	return e.client.Do(request)
}

// Send posts body to an escaped path, or gets the path if body is nil.
func (e *Endpoint) Send(ctx context.Context, callerToken, path string, body Body) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base+path, nil)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Method = http.MethodPost
		body.Attach(request)
	}
	return e.Do(request, callerToken)
}

// Post is Send for a caller that needs only the body of the answer, and closes it.
func (e *Endpoint) Post(ctx context.Context, callerToken, path string, body Body) (io.ReadCloser, error) {
	response, err := e.Send(ctx, callerToken, path, body)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Call is Send for an answer that is one JSON value.
func (e *Endpoint) Call(ctx context.Context, callerToken, path string, body Body, answer any) error {
	response, err := e.Send(ctx, callerToken, path, body)
	if err != nil {
		return err
	}
	payload, err := Whole(response)
	if err != nil {
		return err
	}
	return Decode(payload, answer)
}

// A Doer is an SDK's HTTP client or transport.
type Doer func(*http.Request) (*http.Response, error)

// Do calls d.
func (d Doer) Do(request *http.Request) (*http.Response, error) { return d(request) }

// RoundTrip calls d.
func (d Doer) RoundTrip(request *http.Request) (*http.Response, error) { return d(request) }

// ReadEach passes each JSON payload of body, streamed or not, to add.
func ReadEach(body io.Reader, add func(payload []byte) error) error {
	for payload, err := range Payloads(body) {
		if err == nil && payload[0] == '{' {
			err = add(payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Foreign is the error for a whole answer that is in some other format than the one called want.
func Foreign(want string, payload []byte) error {
	return fmt.Errorf("the server's answer is no %s; check the base URL: %s", want, model.ParseError(0, payload).Message)
}

// Package signin gets access tokens for SAP AI Core, Microsoft Entra, Vertex AI and Google Distributed Cloud.
package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
)

const timeoutSeconds = 60

// A Login keeps one client's token until it is about to expire. It is safe for concurrent use.
type Login struct {
	// Service names the other side in errors.
	Service string
	TLS     revision.TLS
	Grant   Grant

	token atomic.Pointer[oauth2.Token]
}

// A Grant gets a new token through an HTTP client that has none of the model's headers.
type Grant func(context.Context, *http.Client) (*oauth2.Token, error)

// ClientCredentials is OAuth's grant of that name. client is called for each new token.
func ClientCredentials(client func() (*clientcredentials.Config, error)) Grant {
	return func(ctx context.Context, plain *http.Client) (*oauth2.Token, error) {
		config, err := client()
		if err != nil {
			return nil, err
		}
		token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, plain))
		if failure, ok := errors.AsType[*model.ProviderError](err); ok {
			failure.Redact(config.ClientSecret)
		}
		return token, err
	}
}

// Forget drops the token.
func (l *Login) Forget() { l.token.Store(nil) }

// Token returns a valid access token.
func (l *Login) Token(ctx context.Context) (string, error) {
	if token := l.token.Load(); token.Valid() {
		return token.AccessToken, nil
	}
	token, err := l.Grant(ctx, model.NewHTTPClient(&revision.Model{TLS: l.TLS, Timeout: timeoutSeconds}, nil))
	if failure, ok := errors.AsType[*model.ProviderError](err); ok {
		failure.Message = "signing in to " + l.Service + ": " + failure.Message
		if failure.Status == http.StatusBadRequest { // OAuth's status for bad credentials says nothing of the conversation
			failure.Status = http.StatusUnauthorized
		}
		return "", failure
	}
	if lost, ok := errors.AsType[*model.ConnectionError](err); ok {
		lost.Service = l.Service
		return "", lost
	}
	if err != nil {
		return "", fmt.Errorf("signing in to %s: %w", l.Service, err)
	}
	l.token.Store(token)
	return token.AccessToken, nil
}

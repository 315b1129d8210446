// Package signin gets access tokens for SAP AI Core, Microsoft Entra and Google Distributed Cloud.
package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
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
	// Client is called for each new token.
	Client func() (*clientcredentials.Config, error)

	// exchange takes the place of Client, for a service without OAuth's client credentials grant.
	exchange func(context.Context, *http.Client) (*oauth2.Token, error)
	token    atomic.Pointer[oauth2.Token]
}

// Forget drops the token.
func (l *Login) Forget() { l.token.Store(nil) }

// Token returns a valid access token.
func (l *Login) Token(ctx context.Context) (string, error) {
	if token := l.token.Load(); token.Valid() {
		return token.AccessToken, nil
	}
	// The model's headers are not for the token service.
	token, err := l.fetch(ctx, model.NewHTTPClient(&revision.Model{TLS: l.TLS, Timeout: timeoutSeconds}, nil))
	if failure, ok := errors.AsType[*model.ProviderError](err); ok {
		failure.Message = "signing in to " + l.Service + ": " + failure.Message
		if failure.Status == http.StatusBadRequest { // OAuth's status for bad credentials says nothing of the conversation
			failure.Status = http.StatusUnauthorized
		}
		return "", failure
	}
	if err != nil {
		return "", fmt.Errorf("signing in to %s: %w", l.Service, err)
	}
	l.token.Store(token)
	return token.AccessToken, nil
}

func (l *Login) fetch(ctx context.Context, plain *http.Client) (*oauth2.Token, error) {
	if l.exchange != nil {
		token, err := l.exchange(ctx, plain)
		return token, Strike(err, "")
	}
	client, err := l.Client()
	if err != nil {
		return nil, err
	}
	token, err := client.Token(context.WithValue(ctx, oauth2.HTTPClient, plain))
	return token, Strike(err, client.ClientSecret)
}

// Strike takes a credential, and any JWT, out of the message of a server that repeats what it was sent.
// The runtime cannot, since it knows only the credentials in the config.
func Strike(err error, credential string) error {
	const shortest = 8 // a shorter one would match ordinary words
	failure, ok := errors.AsType[*model.ProviderError](err)
	if !ok {
		return err
	}
	for word := range strings.FieldsFuncSeq(failure.Message, func(r rune) bool { return strings.ContainsRune(" \n\"'\\=:,", r) }) {
		if strings.HasPrefix(word, "eyJ") && strings.Count(word, ".") >= 2 {
			failure.Message = strings.Replace(failure.Message, word, "[redacted]", 1)
		}
	}
	if len(credential) >= shortest {
		failure.Message = strings.ReplaceAll(failure.Message, credential, "[redacted]")
	}
	return failure
}

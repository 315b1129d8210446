package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// Users is all who may call a server by name. Either source may be nil.
type Users struct {
	Tokens *Tokens
	Issuer *Issuer
}

// Authenticate returns the grant of a bearer token. Its error is for the caller, and does not hold the token.
func (u *Users) Authenticate(ctx context.Context, token string) (Grant, error) {
	if u.Tokens != nil {
		if grant, found := u.Tokens.Lookup(token); found {
			return grant, nil
		}
	}
	if u.Issuer == nil || strings.Count(token, ".") != 2 {
		return Grant{}, errors.New("this server does not know the token")
	}
	grant, err := u.Issuer.Verify(ctx, token)
	if err != nil {
		return Grant{}, err
	}
	// Whoever can choose their name at the issuer would otherwise get the sessions of a service account.
	if u.Tokens != nil && u.Tokens.Names(grant.User) {
		return Grant{}, fmt.Errorf("the JWT is refused: the name %q belongs to the server's tokens file", grant.User)
	}
	return grant, nil
}

// Watch starts to follow the file and the issuer, until ctx ends.
func (u *Users) Watch(ctx context.Context, logger *slog.Logger) {
	if u.Tokens != nil {
		go u.Tokens.Watch(ctx, logger)
	}
	if u.Issuer != nil {
		go u.Issuer.Watch(ctx, logger)
	}
}

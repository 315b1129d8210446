package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/runtime"
)

// OIDC says whose JWTs a server accepts, and how it reads the user, roles and agents from them.
type OIDC = access.OIDC

// namesUsers reports whether there are credentials other than the operator's.
func (s *Serving) namesUsers() bool { return s.TokensFile != "" || s.OIDC != OIDC{} }

// needsToken reports whether callers must prove who they are.
func (s *Serving) needsToken() bool { return s.Token != "" || s.namesUsers() }

// openUsers reads the tokens file. It does not contact the issuer.
func (h *Host) openUsers(context.Context) (err error) {
	s := &h.opts.Serving
	if h.listener == nil {
		return nil
	}
	if s.OIDC != (OIDC{}) {
		h.users.Issuer, err = access.NewIssuer(s.OIDC)
		if err != nil {
			return err
		}
	}
	if s.TokensFile == "" {
		return nil
	}
	h.users.Tokens, err = access.OpenTokens(s.TokensFile, s.Token, h.Redact)
	if err != nil {
		return fmt.Errorf("the tokens file: %w", err)
	}
	if h.users.Tokens.Len() == 0 {
		h.logger.Warn("the tokens file is empty", "file", s.TokensFile)
	}
	return nil
}

// revoked is runtime.Options.Revoked. A host with no tokens file cannot tell, as when a person resumes a turn on the store.
func (h *Host) revoked(account string, ref runtime.Ref) error {
	if h.users.Tokens == nil || h.users.Tokens.Allows(account, ref.User, ref.Agent) {
		return nil
	}
	cause := errors.New("their token was removed, or has lost that right")
	if !h.users.Tokens.HasAllowed(account, ref.User, ref.Agent) {
		cause = runtime.ErrUnknownAccount
	}
	return fmt.Errorf("the user %q may no longer use %s in this session: %w", account, ref.Agent, cause)
}

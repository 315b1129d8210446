package runtime

import (
	"context"
	"errors"

	"github.com/bridle/bridle/runtime/transcript"
)

// ErrUnknownAccount is for [Options.Revoked] to wrap if this process has never known the account to have the right.
// Its list may only be behind another replica's, so the turn waits a while before it fails.
var ErrUnknownAccount = errors.New("this server knows no token of theirs with that right")

type accountKey struct{}

// WithAccount returns a context whose turns run on the authority of an account, such as the entry of a list of users
// that admitted a request. The name is stored with them, and [Options.Revoked] is asked about it for as long as they work.
func WithAccount(ctx context.Context, account string) context.Context {
	return context.WithValue(ctx, accountKey{}, account)
}

// AccountOf returns what [WithAccount] was given, or "".
func AccountOf(ctx context.Context) string {
	account, _ := ctx.Value(accountKey{}).(string)
	return account
}

// CheckAccount returns why an account may no longer act in a session, or nil. The empty account always may.
func (r *Runtime) CheckAccount(account string, ref Ref) error {
	if account == "" || r.opts.Revoked == nil {
		return nil
	}
	return r.opts.Revoked(account, ref)
}

// storedAccount returns the account of a Started or Decided entry.
func storedAccount(began *transcript.Entry) string {
	if began.Decided != nil {
		return began.Decided.Account
	}
	return began.Started.Account
}

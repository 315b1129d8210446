package httpx

import "context"

type confirmKey struct{}

// WithConfirm gives a call's context the check that its task is still running.
func WithConfirm(ctx context.Context, confirm func() error) context.Context {
	return context.WithValue(ctx, confirmKey{}, confirm)
}

// Confirm is the last thing before a call is sent, since connecting or signing in may have taken long.
// After an error the call must not be sent.
func Confirm(ctx context.Context) error {
	if confirm, ok := ctx.Value(confirmKey{}).(func() error); ok {
		return confirm()
	}
	return nil
}

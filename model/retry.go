package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/transcript"
)

// WithRetries returns a model that asks once again after throttling, a server's fault, a lost connection
// or a reply that was cut short. once must make a single attempt, so switch an SDK's own retries off.
func WithRetries(once Model, opts *Options) Model { return &retryingModel{once, opts.withDefaults()} }

// EmbedderWithRetries is WithRetries for an Embedder.
func EmbedderWithRetries(once Embedder, opts *Options) Embedder {
	return &retryingEmbedder{once, opts.withDefaults()}
}

type retryingModel struct {
	once Model
	opts Options
}

func (m *retryingModel) Generate(ctx context.Context, request *Request, stream func(Delta)) (*transcript.Reply, error) {
	streamed := false
	return withRetries(ctx, &m.opts, request.Notify, func() (*transcript.Reply, error) {
		quiet := streamed || stream == nil
		reply, err := m.attempt(ctx, request, func(delta Delta) {
			if !quiet {
				streamed = true
				stream(delta)
			}
		})
		if failure, ok := errors.AsType[*ProviderError](err); ok && failure.Status == http.StatusInternalServerError {
			again := *request
			again.ServerFaults++
			request = &again
		}
		return reply, err
	})
}

// attempt counts the text that comes in pieces, which the transport cannot tell from their framing.
func (m *retryingModel) attempt(ctx context.Context, request *Request, stream func(Delta)) (*transcript.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	size := 0
	var noRoom error
	reply, err := m.once.Generate(ctx, request, func(delta Delta) {
		size += len(delta.Text) + len(delta.Reasoning)
		noRoom = roomForContent(ctx, size, m.opts.MaxReplyBytes)
		if noRoom != nil {
			cancel(noRoom)
			return
		}
		stream(delta)
	})
	if noRoom != nil {
		return nil, noRoom
	}
	return reply, err
}

type retryingEmbedder struct {
	once Embedder
	opts Options
}

func (e *retryingEmbedder) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	vectors, err := withRetries(ctx, &e.opts, nil, func() ([][]float32, error) { return e.once.Embed(ctx, texts, dimensions, callerToken) })
	if err == nil && len(vectors) != len(texts) {
		return nil, fmt.Errorf("the provider returned %d embeddings for %d texts", len(vectors), len(texts))
	}
	return vectors, err
}

func withRetries[T any](ctx context.Context, opts *Options, notify func(Notice), try func() (T, error)) (T, error) {
	var none T
	timeouts := 0
	waits := retry.Jittered(opts.Backoff, opts.MaxRetryWait)
	for attempt := 1; ; attempt++ {
		result, err := try()
		if err == nil {
			return result, nil
		}
		if ctx.Err() != nil {
			return none, ctx.Err()
		}
		if errors.Is(err, ErrTimeout) {
			timeouts++
		}
		wait := waits.NextBackOff()
		if lost, ok := errors.AsType[*ConnectionError](err); ok {
			err = lost // without the wrappers of net/http and the SDK
			if lost.reused && attempt == 1 {
				wait = 0 // no sign of overload: llama.cpp closes its connection after each stream, without notice
			}
		}
		if failure, ok := errors.AsType[*ProviderError](err); ok {
			err = failure // likewise
			if failure.RetryAfter > 0 {
				wait = failure.RetryAfter
			}
		}
		err, wait = httpx.Scrub(err), min(wait, opts.MaxRetryWait)
		if !retryable(err) || attempt > opts.Retries || timeouts > 1 || !lasts(ctx, wait) {
			if attempt > 1 {
				err = fmt.Errorf("%w (after %d attempts)", err, attempt)
			}
			return none, err
		}
		opts.Logger.WarnContext(ctx, "retrying a model request", "attempt", attempt, "wait", wait, "cause", loggable(err))
		if notify != nil && wait > 0 {
			text := fmt.Sprintf("the model's request failed (%s); trying again in %v", loggable(err), rounded(wait))
			notify(Notice{Text: text, Wait: wait, Attempt: attempt})
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return none, err
		}
	}
}

func rounded(wait time.Duration) time.Duration {
	return cmp.Or(wait.Round(100*time.Millisecond), wait.Round(time.Millisecond), time.Millisecond)
}

// lasts reports whether ctx outlives a wait. If not, the provider's message is worth more than "deadline exceeded".
func lasts(ctx context.Context, wait time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) > wait
}

func retryable(err error) bool {
	if failure, ok := errors.AsType[*ProviderError](err); ok {
		return failure.retryable()
	}
	if lost, ok := errors.AsType[*ConnectionError](err); ok {
		return lost.retryable()
	}
	return errors.Is(err, ErrCutShort) || errors.Is(err, ErrTimeout) || errors.Is(err, io.ErrUnexpectedEOF)
}

// loggable leaves out the provider's message, which can quote the key or the prompt.
func loggable(err error) string {
	failure, ok := errors.AsType[*ProviderError](err)
	switch {
	case !ok:
		return err.Error()
	case failure.Status == 0:
		return "an error inside the reply"
	}
	return fmt.Sprintf("status %d", failure.Status)
}

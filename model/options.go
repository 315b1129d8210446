package model

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/bridle/bridle/runtime/revision"
)

// Options tunes how every provider is called. A nil *Options gives the defaults.
type Options struct {
	// Retries is how often a request that failed for a retryable reason is sent again. Zero means 3; negative, never.
	Retries int
	// Backoff is the longest wait before the first retry, and doubles for each one after. Zero means 1 s.
	Backoff time.Duration
	// MaxRetryWait caps a wait between attempts, also one that the provider asks for. Zero means 60 s.
	MaxRetryWait time.Duration
	// FirstByteTimeout limits the wait for the first byte of a reply's body.
	// Zero means the model's read_timeout, else its timeout, else 10 minutes.
	FirstByteTimeout time.Duration
	// IdleTimeout limits each silence after that. Zero means the model's read_timeout, else 5 minutes.
	IdleTimeout time.Duration
	// MaxReplyBytes limits a reply's body, with a stream's framing. Zero means 128 MiB.
	// Its content may be an eighth of that, or 16 MiB if that is more.
	MaxReplyBytes int64
	// PromptCaching is what providers.New gives a model whose config leaves that open. Nil means wherever it pays.
	PromptCaching *bool
	// Env has the variables of a workload identity on AWS or Azure. Nil means that none is set.
	Env revision.Env
	// Logger is told of retries. Nil discards.
	Logger *slog.Logger
}

// withDefaults fills in all but the timeouts, which depend on the model.
func (o *Options) withDefaults() Options {
	var filled Options
	if o != nil {
		filled = *o
	}
	filled.Retries = cmp.Or(filled.Retries, 3)
	filled.Backoff = cmp.Or(filled.Backoff, time.Second)
	filled.MaxRetryWait = cmp.Or(filled.MaxRetryWait, time.Minute)
	filled.MaxReplyBytes = cmp.Or(filled.MaxReplyBytes, 128<<20)
	if filled.Logger == nil {
		filled.Logger = slog.New(slog.DiscardHandler)
	}
	return filled
}

// Package adapt changes a request into a form that an endpoint takes: "it refuses X, so send Y and remember it".
// The cases are the table in rules.go. Only what is sent changes, never the caller's request or its messages.
package adapt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Build makes the adapter for a config, which makes a single attempt.
type Build func(*revision.Model, *model.Options) (model.Model, error)

// New returns a model that adapts its requests to what its name foretells and its endpoint refuses. It does no I/O.
func New(cfg *revision.Model, opts *model.Options, build Build) (model.Model, error) {
	first := foresee(cfg)
	if opts != nil {
		first.cfg.PromptCaching = cmp.Or(cfg.PromptCaching, opts.PromptCaching)
	}
	var err error
	first.adapter, err = build(&first.cfg, opts)
	if err != nil {
		return nil, err
	}
	m := &adapting{build: build, opts: opts, log: slog.New(slog.DiscardHandler)}
	if opts != nil && opts.Logger != nil {
		m.log = opts.Logger
	}
	m.known.Store(first)
	return m, nil
}

// Foresee returns a sentence for each of cfg's settings that will not be sent as it is written.
func Foresee(cfg *revision.Model) []string {
	var warnings []string
	for _, r := range foresee(cfg).rules {
		if r.warn {
			warnings = append(warnings, r.describe(cfg))
		}
	}
	return warnings
}

type adapting struct {
	build    Build
	opts     *model.Options
	log      *slog.Logger
	known    atomic.Pointer[form]
	reported sync.Map // of *rule
	// cures is how many requests in a row were accepted only with maybeNoCaching.
	cures atomic.Int64
}

// A form is one way to ask an endpoint. It does not change once it is in use.
type form struct {
	// cfg is the config after the rules' changes, and adapter is made from it.
	cfg     revision.Model
	adapter model.Model
	rules   []*rule
	// schema is the output schema that the endpoint refused.
	schema string
	// afterFault says that the last refusal was a 500.
	afterFault bool
}

func foresee(cfg *revision.Model) *form {
	f := &form{cfg: *cfg}
	for _, r := range rules {
		if r.foreseen != nil && r.foreseen(cfg) && (r.settings == nil || r.settings(&f.cfg, "")) {
			f.rules = append(f.rules, r)
		}
	}
	return f
}

func (m *adapting) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	known := m.known.Load()
	var tried []*rule
	for current := known; ; {
		sent, streamed := current.rewrite(request), false
		reply, err := current.adapter.Generate(ctx, &sent.Request, func(delta model.Delta) {
			streamed = true
			stream(delta)
		})
		if err == nil {
			m.remember(known, current, sent)
			m.report(ctx, sent, tried)
			sent.restoreArguments(reply)
			reply.CacheTTL = sent.cacheTTL()
			return reply, nil
		}
		refusal, refused := errors.AsType[*model.ProviderError](err)
		if !refused || streamed {
			return nil, err
		}
		next, r := current.after(refusal, request, tried)
		if next == nil {
			return nil, err
		}
		if r.settings != nil {
			next.adapter, err = m.build(&next.cfg, m.opts)
			if err != nil {
				return nil, errors.Join(refusal, err)
			}
		}
		current, tried = next, append(tried, r)
	}
}

// after returns the form to try after a refusal, and the rule that it adds. It is nil if no rule would change the request.
func (f *form) after(refusal *model.ProviderError, request *model.Request, tried []*rule) (*form, *rule) {
	if refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusTooManyRequests {
		return nil, nil
	}
	words := strings.ToLower(fmt.Sprint("status ", refusal.Status, " ", refusal.Code, " ", refusal.Message))
	for _, r := range rules {
		fits := r.says != nil && r.says(words) || r.suspects != nil && r.suspects(refusal, words, request.ServerFaults)
		if refusal.Status == http.StatusForbidden && !r.forbidden {
			continue
		}
		if !fits || slices.Contains(tried, r) || r.undoes != nil && !slices.Contains(f.rules, r.undoes) {
			continue
		}
		inForce := r.settings == nil && slices.Contains(f.rules, r) && (r != outputSchema || f.schema == string(request.Output))
		if inForce {
			continue
		}
		next := *f
		next.afterFault = refusal.Status == http.StatusInternalServerError
		next.rules = slices.DeleteFunc(slices.Clone(f.rules), func(old *rule) bool {
			return old == r || old == r.undoes || old.scope == guess && r.suspects != nil
		})
		next.rules = append(next.rules, r)
		if r == outputSchema {
			next.schema = string(request.Output)
		}
		if r.settings != nil && r.settings(&next.cfg, words) || r.settings == nil && slices.Contains(next.rewrite(request).applied, r) {
			return &next, r
		}
	}
	return nil, nil
}

// remember keeps what an accepted form shows about the endpoint. Of two requests that learn at once, one learns again later.
func (m *adapting) remember(known, accepted *form, sent *draft) {
	refusesCaching := m.countCures(sent)
	if accepted == known {
		return
	}
	kept := *accepted
	kept.rules = slices.DeleteFunc(slices.Clone(kept.rules), func(r *rule) bool { return r.scope != endpoint })
	if refusesCaching {
		kept.rules = append(kept.rules, noCaching)
	}
	for _, message := range sent.suspects {
		kept.verdictOn(message).blame(accepted.afterFault)
	}
	if sent.suspects != nil && !slices.Contains(kept.rules, knownBadFiles) {
		kept.rules = append(kept.rules, knownBadFiles)
	}
	m.known.CompareAndSwap(known, &kept)
}

// report logs each rule the first time that it changes an accepted request, and tells the caller of those just learned.
func (m *adapting) report(ctx context.Context, sent *draft, learned []*rule) {
	for _, r := range sent.applied {
		if r.refuses == "" {
			continue
		}
		if _, logged := m.reported.LoadOrStore(r, true); !logged {
			m.log.InfoContext(ctx, "adapting model requests", "model", sent.form.cfg.Model, "refuses", r.refuses, "so", r.so)
		}
		if sent.Notify != nil && slices.Contains(learned, r) {
			sent.Notify(model.Notice{Text: r.describe(&sent.form.cfg)})
		}
	}
}

package adapt

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

var noCaching = &rule{
	refuses: "prompt caching", so: "it is not asked for", forbidden: true, // as on Bedrock
	says:    anyOf("cache_control", "cachecontrol", "cachepoint", "cache point", "prompt caching", "prompt_cache_key"),
	request: func(d *draft) bool { return turnOn(&d.NoCache, true) },
}

// maybeNoCaching is the last thing to try, since caching is on unasked and a gateway may refuse it in any words.
// One cure proves nothing, so noCaching takes its place only after curesThatProve in a row.
var maybeNoCaching = &rule{
	refuses: "a request that asks for prompt caching", so: "it is sent without", scope: history, forbidden: true,
	suspects: mayBeAboutCaching,
	request:  func(d *draft) bool { return d.asksToCache() && turnOn(&d.NoCache, true) },
}

const curesThatProve = 3

func mayBeAboutCaching(refusal *model.ProviderError, _ string, earlierFaults int) bool {
	switch {
	case errors.Is(refusal, model.ErrContextOverflow), errors.Is(refusal, model.ErrQuota), errors.Is(refusal, model.ErrNoToolSupport):
		return false
	case refusal.Status == http.StatusInternalServerError:
		return earlierFaults >= steadyFaults
	}
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}, refusal.Status)
}

// asksToCache leaves out OpenAI's and Anthropic's own services, which name the cause of a refusal.
func (d *draft) asksToCache() bool {
	cfg := &d.form.cfg
	if d.NoCache || cfg.BaseURL == "" && (cfg.Type == revision.OpenAI || cfg.Type == revision.Anthropic) {
		return false
	}
	takesKey := cfg.Type == revision.OpenAI || cfg.Type == revision.AzureOpenAI || cfg.Type == revision.Foundry && cfg.APIFormat != "anthropic"
	return d.hasBreakpoints() || takesKey && chat.SendsCacheKey(cfg, &d.Request)
}

func (d *draft) hasBreakpoints() bool {
	switch cfg := &d.form.cfg; {
	case d.NoCache:
		return false
	case cfg.Type == revision.Bedrock:
		return wire.CachesOnBedrock(cfg)
	case cfg.Type == revision.Anthropic, cfg.Type == revision.AnthropicVertex, cfg.APIFormat == "anthropic":
		return wire.Caches(cfg, true)
	default:
		return cfg.APIFormat != "responses" && chat.MarksCache(cfg)
	}
}

// cacheTTL returns the transcript.Reply.CacheTTL of the request.
func (d *draft) cacheTTL() time.Duration {
	if !d.hasBreakpoints() {
		return 0
	}
	return wire.CacheLifetime(&d.form.cfg)
}

// countCures follows accepted requests, and reports whether they show that the endpoint refuses caching.
func (m *adapting) countCures(sent *draft) (proven bool) {
	if slices.Contains(sent.applied, maybeNoCaching) {
		return m.cures.Add(1) >= curesThatProve
	}
	if !sent.NoCache {
		m.cures.Store(0)
	}
	return false
}

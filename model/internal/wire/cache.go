package wire

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
)

// Caches reports whether a model is asked to cache prompts. pays decides where the config leaves that open.
func Caches(cfg *revision.Model, pays bool) bool {
	if cfg.PromptCaching != nil {
		return *cfg.PromptCaching
	}
	return pays
}

// CachesOnBedrock is Caches for Bedrock, where only Nova and Claude from 3.5 Haiku on take cache points.
// An id that names no family, such as the ARN of an application inference profile, is taken for Claude.
func CachesOnBedrock(cfg *revision.Model) bool {
	id := path.Base(cfg.Model)
	if strings.Contains(id, ".") && !strings.Contains(id, "anthropic.") {
		return Caches(cfg, strings.Contains(id, "amazon.nova"))
	}
	version := modelnames.ClaudeVersion(id)
	return Caches(cfg, version.Major != 3 || version.Minor >= 7 || strings.Contains(id, "3-5-haiku"))
}

// CacheTTL returns the lifetime of a cache breakpoint. It is empty for the default of five minutes, which some models refuse to be told.
func CacheTTL(cfg *revision.Model) (string, error) {
	switch cfg.CacheTTL {
	case "", "5m":
		return "", nil
	case "1h":
		return cfg.CacheTTL, nil
	}
	return "", fmt.Errorf("cache_ttl is %q; it must be 5m or 1h", cfg.CacheTTL)
}

// CacheLifetime returns how long a cache breakpoint lasts.
func CacheLifetime(cfg *revision.Model) time.Duration {
	if cfg.CacheTTL == "1h" {
		return time.Hour
	}
	return 5 * time.Minute
}

// LastReply returns the index of the last reply, or -1. The last request ended just before it, so a breakpoint there hits
// however many blocks have come since, while Claude looks back only 20 from the one at the end.
func LastReply(messages []*model.Message) int {
	last := len(messages) - 1
	for last >= 0 && messages[last].Reply == nil {
		last--
	}
	return last
}

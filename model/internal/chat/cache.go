package chat

import (
	"bytes"
	"strings"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// SendsCacheKey reports whether a request has a cache key.
func SendsCacheKey(cfg *revision.Model, request *model.Request) bool {
	service, err := Locate(cfg, nil)
	return err == nil && service.CacheKey(request) != nil
}

// MarksCache reports whether a model's chat completions have breakpoints.
// It takes prompt_caching on a gateway's alias to mean that Claude is behind it.
func MarksCache(cfg *revision.Model) bool {
	gateway := cfg.Type == revision.OpenAI && cfg.BaseURL != "" && !strings.HasPrefix(cfg.BaseURL, openAIAddress)
	return gateway && modelnames.GPTVersion(cfg.Model).Major == 0 && wire.Caches(cfg, strings.Contains(strings.ToLower(cfg.Model), "claude"))
}

// keysCache leaves out Azure's dated routes, which refuse a member that is newer than they are.
func keysCache(cfg *revision.Model, base string) bool {
	takesKey := cfg.Type == revision.OpenAI || strings.HasSuffix(base, "/openai/v1")
	return (base == openAIAddress || takesKey && modelnames.GPTVersion(cfg.Model).Major > 0) && wire.Caches(cfg, true)
}

// CacheKey returns the member "prompt_cache_key", after a comma, or nothing.
func (s *Service) CacheKey(request *model.Request) wire.JSON {
	if !s.keysCache || request.NoCache || request.CacheKey == "" {
		return nil
	}
	return wire.JSON(`,"prompt_cache_key":`).Quote(request.CacheKey)
}

// Breakpoint returns the Codec.Breakpoint of a model.
func Breakpoint(cfg *revision.Model) (wire.JSON, error) {
	if !MarksCache(cfg) {
		return nil, nil
	}
	ttl, err := wire.CacheTTL(cfg)
	j := wire.JSON(`,"cache_control":{"type":"ephemeral"`)
	if ttl != "" {
		j = j.Raw(`,"ttl":`).Quote(ttl)
	}
	return j.Raw("}"), err
}

// markLast makes a breakpoint of the message that ends body, unless that is the model's. It copies none of the message.
func (c *Codec) markLast(body wire.Body) wire.Body {
	message, before := body[len(body)-1], body[:len(body)-1]
	if bytes.HasPrefix(message, []byte(`,{"role":"tool",`)) {
		// On a part of the content, a gateway would put it inside Claude's tool_result, where it is refused.
		return append(before, message[:len(message)-len("}")], c.Breakpoint, []byte("}"))
	}
	for _, open := range []string{`,{"role":"user","content":`, `,{"role":"system","content":`} {
		content, found := bytes.CutPrefix(message, []byte(open))
		switch {
		case !found, len(bytes.Trim(content, `" }`)) == 0: // a blank block takes no breakpoint
		case content[0] == '[':
			return append(before, message[:len(message)-len("}]}")], c.Breakpoint, []byte("}]}"))
		default:
			return append(before, []byte(open+`[{"type":"text","text":`), content[:len(content)-len("}")], c.Breakpoint, []byte("}]}"))
		}
	}
	return body
}

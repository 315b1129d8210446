package providertest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/bridle/bridle/runtime/transcript"
)

// Anthropic's published rules for prompt caching, with Sonnet's minimum.
const (
	readPrice, writePrice = 0.1, 1.25
	maxBreakpoints        = 4
	lookBack              = 20
	minCachedTokens       = 1024
)

// Billed returns the cost of a usage's input, in tokens at the plain input price.
func Billed(u transcript.Usage) float64 {
	return float64(u.Input-u.CachedInput-u.CacheWrite) + readPrice*float64(u.CachedInput) + writePrice*float64(u.CacheWrite)
}

// A ClaudeCache counts the input of Messages requests as Claude's prompt cache does. A token is four bytes of a block's JSON,
// and nothing expires. The zero value is an empty cache.
type ClaudeCache struct {
	mu      sync.Mutex
	written map[[sha256.Size]byte]bool
}

// A prefix is a request up to the end of one block.
type prefix struct {
	hash       [sha256.Size]byte
	tokens     int
	breakpoint bool
}

// Count returns a request's input, and caches what it marks. The error is why Claude would refuse it.
func (c *ClaudeCache) Count(body []byte) (usage transcript.Usage, err error) {
	prefixes, err := prefixesOf(body)
	if err != nil {
		return usage, err
	}
	var breakpoints []int
	for i, p := range prefixes {
		usage.Input = p.tokens
		if p.breakpoint {
			breakpoints = append(breakpoints, i)
		}
	}
	if len(breakpoints) > maxBreakpoints {
		return usage, fmt.Errorf("%d blocks have cache_control, and the maximum is %d", len(breakpoints), maxBreakpoints)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.written == nil {
		c.written = map[[sha256.Size]byte]bool{}
	}
	for _, at := range breakpoints {
		for _, p := range prefixes[max(0, at+1-lookBack) : at+1] {
			if c.written[p.hash] {
				usage.CachedInput = max(usage.CachedInput, p.tokens)
			}
		}
	}
	for _, at := range breakpoints {
		if p := prefixes[at]; p.tokens >= minCachedTokens {
			c.written[p.hash], usage.CacheWrite = true, max(0, p.tokens-usage.CachedInput)
		}
	}
	return usage, nil
}

// blocks is a list of content blocks, for which the API also takes a string.
type blocks []map[string]any

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{"type": "text", "text": text}}
		return nil
	}
	return json.Unmarshal(data, (*[]map[string]any)(b))
}

func prefixesOf(body []byte) ([]prefix, error) {
	type section struct {
		Role    string
		Content blocks
	}
	var request struct {
		Tools, System blocks
		Messages      []section
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	var prefixes []prefix
	hash, size := sha256.New(), 0
	for _, s := range slices.Concat([]section{{"tools", request.Tools}, {"system", request.System}}, request.Messages) {
		for _, block := range s.Content {
			marked := block["cache_control"] != nil
			delete(block, "cache_control")
			encoded, err := json.Marshal(block)
			if err != nil {
				return nil, err
			}
			hash.Write([]byte(s.Role))
			hash.Write(encoded)
			size += len(encoded)
			prefixes = append(prefixes, prefix{[sha256.Size]byte(hash.Sum(nil)), size / 4, marked})
		}
	}
	return prefixes, nil
}

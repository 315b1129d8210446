package wire

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/bridle/bridle/internal/httpx"
)

// BaseURL parses a provider's address. It takes off the routes that people paste along with it, in order.
// Unlike httpx.ParseURL, it takes a port alone, as OLLAMA_HOST may have it.
func BaseURL(address string, routes ...string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("the model's address must be an http:// or https:// URL, and is %q", httpx.RedactURL(address))
	}
	base.Path, base.Fragment = strings.TrimRight(base.Path, "/"), ""
	for _, route := range routes {
		base.Path = strings.TrimSuffix(base.Path, route)
	}
	return base, nil
}

// SplitAddress is BaseURL with the query apart, since an SDK would drop it or put the route after it.
func SplitAddress(address string, routes ...string) (base, query string, err error) {
	parsed, err := BaseURL(address, routes...)
	if err != nil {
		return "", "", err
	}
	query, parsed.RawQuery, parsed.ForceQuery = parsed.RawQuery, "", false
	return parsed.String(), query, nil
}

// AddQuery puts back the query that SplitAddress took off.
func AddQuery(to *url.URL, query string) { to.RawQuery = strings.Trim(to.RawQuery+"&"+query, "&") }

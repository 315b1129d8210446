package push

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/httpx"
)

var errNotAllowed = errors.New("the operator does not allow notifications to this address")

// An allowList holds origins, each with a path at or below which a client's address must lie.
type allowList []*url.URL

func parseAllowList(texts []string) (list allowList, _ error) {
	for _, text := range texts {
		u, err := httpx.ParseURL(text)
		if err != nil {
			return nil, err
		}
		if u.User != nil || u.RawQuery != "" || u.Fragment != "" || strings.Contains(text, "*") {
			return nil, errors.New("want only a scheme, a host, and perhaps a port and a path, with no wildcard")
		}
		list = append(list, u)
	}
	return list, nil
}

func (list allowList) check(address string) error {
	u, err := httpx.ParseURL(address)
	if err != nil {
		return err
	}
	// A receiver might resolve these to a path outside the allowed one.
	if strings.Contains(u.Path, "..") || strings.ContainsAny(u.Path, `\%`) {
		return errNotAllowed
	}
	if !slices.ContainsFunc(list, func(allowed *url.URL) bool {
		return httpx.SameOrigin(allowed, u) && strings.HasPrefix(u.EscapedPath()+"/", strings.TrimSuffix(allowed.EscapedPath(), "/")+"/")
	}) {
		return errNotAllowed
	}
	return nil
}

package httpx

import (
	"errors"
	"net/url"
)

// ParseURL parses an http or https URL that names a host. Its error never quotes the URL, which may hold a key.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("want a URL that begins with http:// or https:// and names a host")
	}
	return u, nil
}

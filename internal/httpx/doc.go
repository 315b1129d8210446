// Package httpx holds what Bridle's HTTP clients and servers share: connection pools and trust, rules for redirects,
// and proof of whether a request was sent.
package httpx

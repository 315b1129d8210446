package wire

import "net/http"

// A Doer is an SDK's HTTP client or transport.
type Doer func(*http.Request) (*http.Response, error)

// Do calls d.
func (d Doer) Do(request *http.Request) (*http.Response, error) { return d(request) }

// RoundTrip calls d.
func (d Doer) RoundTrip(request *http.Request) (*http.Response, error) { return d(request) }

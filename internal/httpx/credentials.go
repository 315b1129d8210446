package httpx

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

// leftOrigin reports whether any redirect on the way to request went to another host or port, or dropped TLS.
func leftOrigin(request *http.Request) bool {
	for ; request.Response != nil; request = request.Response.Request {
		from, to := request.Response.Request.URL, request.URL
		if !strings.EqualFold(from.Host, to.Host) || from.Scheme == "https" && to.Scheme != "https" {
			return true
		}
	}
	return false
}

// withoutCredentials keeps only headers that are known to be harmless, since a configured one can have any name.
func withoutCredentials(request *http.Request) *http.Request {
	bare := request.WithContext(request.Context())
	bare.Header = http.Header{}
	for _, name := range []string{"Accept", "Accept-Encoding", "Content-Type", "Content-Encoding", "Range", "User-Agent"} {
		if values := request.Header[name]; values != nil {
			bare.Header[name] = values
		}
	}
	return bare
}

// RedactURL returns a URL without its user, password, query, fragment and any token in its path, for messages and logs.
func RedactURL(address string) string {
	if bare, _ := revision.SplitURL(address); bare != "" {
		address = bare
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Opaque != "" {
		return "(malformed URL)"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// Scrub redacts the URL in the message of an error from an http.Client, however deeply it is wrapped.
// errors.Is and errors.As see through the result.
func Scrub(err error) error {
	failure, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	clean := &url.Error{Op: failure.Op, URL: RedactURL(failure.URL), Err: failure.Err}
	return &scrubbed{strings.ReplaceAll(err.Error(), failure.Error(), clean.Error()), err}
}

// Cause drops the layers around a failed request's cause. One of them quotes the URL, which can hold a credential.
func Cause(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

type scrubbed struct {
	message string
	cause   error
}

func (s *scrubbed) Error() string { return s.message }
func (s *scrubbed) Unwrap() error { return s.cause }

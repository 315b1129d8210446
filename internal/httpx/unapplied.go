package httpx

import (
	"net/http"
	"strings"
)

// Unapplied reports whether a response proves, whatever its body says, that its request was not acted on.
// MCP answers 404 for a session that has ended, and challenges a token before it reads the request. The other
// statuses are those by which HTTP finds fault with the request's address or form. A web page with a 404 is a
// gateway's, and gateways also answer 413 for a response that is too large.
func Unapplied(response *http.Response) bool {
	challenge := response.Header.Get("WWW-Authenticate")
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return challenge != ""
	case http.StatusForbidden:
		return strings.Contains(challenge, "insufficient_scope")
	case http.StatusNotFound:
		return !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	case http.StatusMethodNotAllowed, http.StatusProxyAuthRequired, http.StatusLengthRequired,
		http.StatusRequestURITooLong, http.StatusUnsupportedMediaType,
		http.StatusMisdirectedRequest, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return false
}

package httpx

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A StatusError is an HTTP response that reports a failure.
type StatusError struct {
	Code int
	// Text is the body, or the message in it. It is empty for a page of HTML.
	Text string
	// Body is the start of the body, for a protocol that has its own form of error.
	Body []byte
	// Unapplied says that the response proves that the server did not act on the request.
	Unapplied bool
}

// ReadStatus reads up to limit bytes of the body of a response, and closes it.
func ReadStatus(response *http.Response, limit int64) *StatusError {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, limit)) // the status says enough without it
	e := &StatusError{Code: response.StatusCode, Body: body, Unapplied: Unapplied(response)}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		e.Text = strings.TrimSpace(string(body))
	}
	return e
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d %s: %s", e.Code, http.StatusText(e.Code), e.Text), ": ")
}

// Status returns the code of the StatusError in err's chain, or zero.
func Status(err error) int {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Code
	}
	return 0
}

package mcpclient

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/bridle/bridle/internal/httpx"
)

const maxErrorBody = 16 << 10

// A statusError is an HTTP error, with what MCP adds to it.
type statusError struct {
	*httpx.StatusError
	rpc *jsonrpc.Error
	// inSession says that the request named a session.
	inSession bool
}

func readStatus(request *http.Request, response *http.Response) *statusError {
	e := &statusError{StatusError: httpx.ReadStatus(response, maxErrorBody), inSession: request.Header.Get(sessionHeader) != ""}
	var reply struct {
		Error *jsonrpc.Error `json:"error"`
	}
	if decode(e.Body, &reply) == nil && reply.Error != nil {
		e.rpc, e.Text = reply.Error, reply.Error.Message
	}
	return e
}

// unknownSession is how the SDKs' servers, where they do not answer 404, refuse a session before they read the request.
var unknownSession = []string{
	"Bad Request: No valid session ID provided", // Python's, and the TypeScript one's examples
	"Bad Request: Server not initialized",       // TypeScript's
	"Unauthorized: Session not found",           // Rust's
}

// refused reports whether the response proves that the server did not act on the request. A status alone seldom
// does: a gateway can answer 400 or 403 after the tool has run.
func (e *statusError) refused() bool {
	invalid := e.rpc != nil && slices.Contains([]int64{
		jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams,
	}, e.rpc.Code)
	return e.Unapplied || e.Code < http.StatusInternalServerError && (invalid || slices.Contains(unknownSession, e.Text))
}

// lostSession reports whether the server may no longer know the session. The specification asks for a 404,
// but servers also answer 400, 401 and 500. A challenge speaks of the caller's login, whatever it calls that.
func (e *statusError) lostSession() bool {
	if e.Unapplied && e.Code != http.StatusNotFound {
		return false
	}
	text := strings.ToLower(e.Text)
	return e.inSession && (e.Code == http.StatusNotFound || e.Code == http.StatusBadRequest && e.rpc == nil ||
		strings.Contains(text, "session") || strings.Contains(text, "not initialized"))
}

// serverError returns the JSON-RPC error with which the server answered, if it did.
func serverError(err error) *jsonrpc.Error {
	if _, undelivered := errors.AsType[*url.Error](err); undelivered {
		return nil
	}
	rpc, _ := errors.AsType[*jsonrpc.Error](err)
	return rpc
}

// describe says what went wrong, without the URL or any header's value.
func (l *Link) describe(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	} else if rpc := serverError(err); rpc != nil {
		err = fmt.Errorf("%s (JSON-RPC error %d)", strings.TrimSpace(rpc.Message+" "+string(unescape(rpc.Data))), rpc.Code)
	}
	return l.credentials.Redact(err.Error())
}

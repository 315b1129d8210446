package mcpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/bridle/bridle/internal/httpx"
)

const (
	maxErrorBody = 16 << 10
	// codeRejected marks the SDK's own error for a request that its transport could not deliver.
	codeRejected = -32005
)

// A statusError is an HTTP response of 400 or above.
type statusError struct {
	code int
	text string
	rpc  *jsonrpc.Error
	// inSession says that the request named a session.
	inSession bool
	unapplied bool
}

func readStatus(request *http.Request, response *http.Response) *statusError {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough without it
	e := &statusError{code: response.StatusCode, unapplied: httpx.Unapplied(response), inSession: request.Header.Get("Mcp-Session-Id") != ""}
	var reply struct {
		Error *jsonrpc.Error `json:"error"`
	}
	if decode(body, &reply) == nil && reply.Error != nil {
		e.rpc, e.text = reply.Error, reply.Error.Message
	} else if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		e.text = strings.TrimSpace(string(body))
	}
	return e
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d %s: %s", e.code, http.StatusText(e.code), e.text), ": ")
}

// forgotten is how the SDKs' servers, where they do not answer 404, refuse a session before they read the request.
var forgotten = []string{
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
	return e.unapplied || e.code < http.StatusInternalServerError && (invalid || slices.Contains(forgotten, e.text))
}

// lostSession reports whether the server may no longer know the session. The specification asks for a 404,
// but servers also answer 400, 401 and 500.
func (e *statusError) lostSession() bool {
	text := strings.ToLower(e.text)
	return e.inSession && (e.code == http.StatusNotFound || e.code == http.StatusBadRequest && e.rpc == nil ||
		strings.Contains(text, "session") || strings.Contains(text, "not initialized"))
}

// serverError returns the JSON-RPC error with which the server answered, if it did.
func serverError(err error) *jsonrpc.Error {
	if _, undelivered := errors.AsType[*url.Error](err); undelivered {
		return nil
	}
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && (rpc.Code != codeRejected || rpc.Message != "rejected by transport") {
		return rpc
	}
	return nil
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) }

// describe says what went wrong, without the URL or any header's value.
func (l *Link) describe(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	} else if rpc := serverError(err); rpc != nil {
		err = fmt.Errorf("%s (JSON-RPC error %d)", strings.TrimSpace(rpc.Message+" "+string(rpc.Data)), rpc.Code)
	}
	return l.credentials.Redact(err.Error())
}

package a2aclient

import (
	"errors"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/httpx"
)

// A refusal is an error of A2A with which an agent turns a message down, as JSON-RPC and REST name it.
type refusal struct {
	err    error
	code   int
	reason string
}

var refusals = []refusal{
	{a2a.ErrParseError, -32700, "PARSE_ERROR"},
	{a2a.ErrInvalidRequest, -32600, "INVALID_REQUEST"},
	{a2a.ErrMethodNotFound, -32601, "METHOD_NOT_FOUND"},
	{a2a.ErrInvalidParams, -32602, "INVALID_PARAMS"},
	{a2a.ErrTaskNotFound, -32001, "TASK_NOT_FOUND"},
	{a2a.ErrUnsupportedOperation, -32004, "UNSUPPORTED_OPERATION"},
	{a2a.ErrUnsupportedContentType, -32005, "CONTENT_TYPE_NOT_SUPPORTED"},
	{a2a.ErrUnauthenticated, -31401, "UNAUTHENTICATED"},
	{a2a.ErrUnauthorized, -31403, "UNAUTHORIZED"},
}

// isRefusal reports whether the body of an HTTP error is the agent's own refusal.
func isRefusal(body []byte) bool {
	type detail struct {
		Reason string `json:"reason"`
		Domain string `json:"domain"`
	}
	var reply struct {
		Code  int `json:"code"` // REST in 0.3
		Error struct {
			Code    int      `json:"code"`
			Details []detail `json:"details"`
		} `json:"error"`
	}
	return json.Unmarshal(body, &reply) == nil && slices.ContainsFunc(refusals, func(r refusal) bool {
		return reply.Code == r.code || reply.Error.Code == r.code || slices.Contains(reply.Error.Details, detail{r.reason, "a2a-protocol.org"})
	})
}

// refused reports whether an error proves that the agent did not act on the message. A status alone seldom does:
// a gateway can answer 400 or 403 after the agent has.
func refused(err error) bool {
	if status, ok := errors.AsType[*httpx.StatusError](err); ok {
		return status.Unapplied || status.Code < http.StatusInternalServerError && isRefusal(status.Body)
	}
	return slices.ContainsFunc(refusals, func(r refusal) bool { return errors.Is(err, r.err) })
}

// permanent reports whether asking again would get the same error.
func permanent(err error) bool {
	status, ok := errors.AsType[*httpx.StatusError](err)
	return ok && status.Code < http.StatusInternalServerError || refused(err)
}

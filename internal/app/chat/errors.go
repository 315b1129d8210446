package chat

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// An apiError is an error as a client gets it.
type apiError struct {
	status        int
	code, message string
	// final tells OpenAI's SDKs not to send the request again, whatever the status.
	final bool
}

func (e *apiError) Error() string { return e.message }

func invalid(format string, args ...any) error {
	return &apiError{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

func (e *apiError) body() openai.ErrorResponse {
	body := &openai.APIError{Message: e.message, Type: "invalid_request_error"}
	switch {
	case e.status >= http.StatusInternalServerError:
		body.Type = "server_error"
	case e.status == http.StatusTooManyRequests:
		body.Type = "rate_limit_error"
	}
	if e.code != "" {
		body.Code = e.code
	}
	return openai.ErrorResponse{Error: body}
}

func (e *apiError) write(w http.ResponseWriter) {
	if e.final {
		w.Header().Set("X-Should-Retry", "false")
	}
	writeJSON(w, e.status, e.body())
}

// explain gives an error its status, and logs one that is the server's fault.
func (api *API) explain(err error) *apiError {
	if explained, ok := errors.AsType[*apiError](err); ok {
		return explained
	}
	explained := &apiError{status: http.StatusInternalServerError, message: runtime.ForClient(err)}
	switch {
	case errors.Is(err, runtime.ErrInvalid), errors.Is(err, transcript.ErrDecisions):
		explained.status = http.StatusBadRequest
	case errors.Is(err, runtime.ErrNotFound):
		explained.status = http.StatusNotFound
	case errors.Is(err, runtime.ErrBusy), errors.Is(err, runtime.ErrFinished), errors.Is(err, snapshot.ErrConflict):
		explained.status = http.StatusConflict
	case errors.Is(err, runtime.ErrOverloaded):
		explained.status = http.StatusTooManyRequests
	case errors.Is(err, runtime.ErrShutdown), errors.Is(err, runtime.ErrMoved):
		explained.status, explained.message = http.StatusServiceUnavailable, "this server has stopped working on the request: send it again"
	case !errors.Is(err, context.Canceled):
		api.Logger.Error("a chat request failed", "error", err)
	}
	return explained
}

// failureOf returns why a turn gave no answer, or nil.
func failureOf(ended *transcript.Ended) error {
	switch ended.State {
	case transcript.Failed:
		return &apiError{status: http.StatusBadGateway, code: string(ended.Reason), message: ended.Message, final: true}
	case transcript.Canceled:
		return &apiError{status: http.StatusConflict, code: "canceled", message: "the turn was canceled", final: true}
	}
	return nil
}

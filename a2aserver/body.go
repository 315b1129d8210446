package a2aserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/budget"
)

// A decoder checks a body, and returns it as a transport needs it, with the number of values that will be decoded.
type decoder func(body []byte) (_ []byte, values int, _ error)

func shieldJSON(body []byte) ([]byte, int, error) {
	return a2awire.Shield(validUTF8(bytes.TrimPrefix(body, []byte("\uFEFF"))))
}

func checkJSON(body []byte) ([]byte, int, error) {
	values, err := a2awire.Check(body)
	if !utf8.Valid(body) && json.Valid(body) { // a handler may take other bodies too
		body = validUTF8(body)
	}
	return body, values, err
}

// validUTF8 replaces what a JSON decoder would, so that the body's length counts the replacements.
func validUTF8(body []byte) []byte {
	if utf8.Valid(body) {
		return body
	}
	return bytes.ToValidUTF8(body, []byte("\uFFFD"))
}

// errExpands is for a request within the limit whose text grows up to sixfold once it is escaped.
var errExpands = errors.New("as JSON text, with its escapes, it passes the limit on a request by more than 40%; send it as a file")

// checkExpansion leaves room for a file's base64.
func checkExpansion(length, limit int) error {
	if length-limit > limit/5*2 {
		return errExpands
	}
	return nil
}

// readBody replaces a request's body with one in memory, and holds what the request will cost until it ends.
func readBody(w http.ResponseWriter, r *http.Request, limit int, decode decoder) (body []byte, cost int, err error) {
	if r.ContentLength > int64(limit) {
		return nil, 0, &http.MaxBytesError{Limit: int64(limit)}
	}
	// The deadline is for the body alone; it would otherwise end a long stream. Not every ResponseWriter has one.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	source := &meteredReader{Reader: http.MaxBytesReader(w, r.Body, int64(limit)), ctx: r.Context()}
	defer source.meter.Release()
	body, err = io.ReadAll(source)
	if budget.Exceeded(err) { // a client that is still sending would see a reset, and not the refusal
		source.meter.Release()
		_, _ = io.Copy(io.Discard, source.Reader)
	}
	if err != nil {
		return nil, 0, err
	}
	_ = control.SetReadDeadline(time.Time{})
	var values int
	err = budget.Keep(r.Context(), copiesToRun*len(body))
	if err == nil {
		body, values, err = decode(body)
	}
	if err == nil {
		err = checkExpansion(len(body), limit)
	}
	if err != nil {
		return nil, 0, err
	}
	setBody(r, body)
	cost = a2awire.Size{Bytes: len(body), Values: values}.Cost(copiesToRun)
	return body, cost, budget.Keep(r.Context(), cost)
}

// setBody uses net.Buffers, which lets go of what has been read, since a request may last as long as a turn.
func setBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength = io.NopCloser(&net.Buffers{body}), int64(len(body))
}

// A meteredReader pays for bytes as they arrive, so that a slow sender holds no more than it has sent.
type meteredReader struct {
	io.Reader
	ctx   context.Context
	read  int
	meter budget.Meter
}

func (r *meteredReader) Read(p []byte) (int, error) {
	if err := r.meter.GrowTo(r.ctx, copiesToRead*r.read); err != nil {
		return 0, err
	}
	n, err := r.Reader.Read(p)
	r.read += n
	return n, err
}

// refusal returns the HTTP status and the message for an error of readBody.
func (s *Server) refusal(err error) (status int, message string) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is larger than the limit of %d bytes", s.opts.MaxRequestBytes)
	case errors.Is(err, a2awire.ErrTooMany), errors.Is(err, errExpands):
		return http.StatusRequestEntityTooLarge, "the request is too large: " + err.Error()
	case errors.Is(err, budget.ErrShare):
		return http.StatusTooManyRequests, err.Error()
	case errors.Is(err, budget.ErrFull):
		return http.StatusServiceUnavailable, err.Error()
	}
	return http.StatusBadRequest, "the request cannot be read: " + err.Error()
}

// refuseBody answers a request of any transport but gRPC whose body could not be taken.
func (s *Server) refuseBody(w http.ResponseWriter, err error) { s.refuseBodyWith(refuse, w, err) }

func (s *Server) refuseBodyWith(refuse func(http.ResponseWriter, int, string), w http.ResponseWriter, err error) {
	if budget.Exceeded(err) {
		w.Header().Set("Retry-After", "5")
	}
	status, message := s.refusal(err)
	refuse(w, status, message)
}

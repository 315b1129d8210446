package playground

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// maxBodyBytes limits what the page may send, and so a message.
const maxBodyBytes = 8 << 20

// get makes a handler that answers with JSON, or with an error as plain text.
func get[Out any](answer func(*http.Request) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, out, transcript.Lenient(), json.FormatNilSliceAsNull(false)) // the page has gone
	}
}

// post is get for a request with a JSON body.
func post[In, Out any](answer func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return get(func(r *http.Request) (out Out, err error) {
		var in In
		err = json.UnmarshalRead(http.MaxBytesReader(nil, r.Body, maxBodyBytes), &in, transcript.Lenient())
		if errors.As(err, new(*http.MaxBytesError)) {
			return out, invalidf("a message may have at most %d MiB", maxBodyBytes>>20)
		} else if err != nil {
			return out, invalidf("%v", err)
		}
		return answer(r, in)
	})
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, runtime.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, runtime.ErrInvalid), errors.Is(err, transcript.ErrDecisions):
		return http.StatusBadRequest
	case errors.Is(err, runtime.ErrBusy), errors.Is(err, runtime.ErrWaiting), errors.Is(err, runtime.ErrFinished), errors.Is(err, fs.ErrExist),
		errors.Is(err, errStale):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", runtime.ErrInvalid, fmt.Sprintf(format, args...))
}

// session returns the session that a request's query names. Without an id it is a new one.
func (s *Server) session(r *http.Request) *runtime.Session {
	query := r.URL.Query()
	return s.rt.Session(runtime.Ref{Agent: query.Get("agent"), ID: query.Get("id"), User: query.Get("user")})
}

// number returns a count from a request's query.
func number(r *http.Request, name string, otherwise int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, invalidf("%s is %.20q, and must be a count", name, text)
	}
	return n, nil
}

package modeltest

import (
	"cmp"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// A Response is what a Server sends.
type Response struct {
	Status int // zero means 200
	Header http.Header
	// Frames are written and flushed one by one.
	Frames [][]byte
	// Abort breaks the connection after the frames. Hang keeps it open and silent.
	Abort, Hang bool
	// Drop closes the connection before anything is sent.
	Drop bool
}

// JSON returns a response with a JSON body.
func JSON(status int, body string) Response {
	return Response{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Frames: [][]byte{[]byte(body)}}
}

// Events returns a stream of server-sent events with the given data.
func Events(data ...string) Response {
	response := Response{Header: http.Header{"Content-Type": {"text/event-stream"}}}
	for _, payload := range data {
		response.Frames = append(response.Frames, []byte("data: "+payload+"\n\n"))
	}
	return response
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// Received is a request that a Server got.
type Received struct {
	URL    *url.URL
	Header http.Header
	Body   string
}

// Get returns the value at a gjson path in the body.
func (r Received) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Count returns how often text occurs in the body's strings.
func (r Received) Count(text string) int { return count(gjson.Parse(r.Body), text) }

func count(value gjson.Result, text string) int {
	if value.Type != gjson.JSON {
		return strings.Count(value.Str, text)
	}
	n := 0
	for _, inner := range value.ForEach {
		n += count(inner, text)
	}
	return n
}

// A Server stands in for a provider, on the loopback interface.
type Server struct {
	*httptest.Server
	connections atomic.Int64

	mu       sync.Mutex
	received []Received
}

// Serve starts a server that gives the responses in order, and the last one from then on.
func Serve(t testing.TB, responses ...Response) *Server { return newServer(t, nil, false, responses) }

func newServer(t testing.TB, middleware func(http.Handler) http.Handler, secure bool, responses []Response) *Server {
	s := &Server{}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !json.Valid(body) {
			t.Errorf("the request to %s is not JSON: %.500s", r.URL, body)
		}
		s.mu.Lock()
		response := responses[min(len(s.received), len(responses)-1)]
		s.received = append(s.received, Received{r.URL, r.Header, string(body)})
		s.mu.Unlock()
		response.ServeHTTP(w, r)
	})
	if middleware != nil {
		handler = middleware(handler)
	}
	s.Server = httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	if secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// ServeHTTP sends the response.
func (r Response) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if r.Drop {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	flush := http.NewResponseController(w).Flush
	for _, frame := range r.Frames {
		_ = flush()
		_, _ = w.Write(frame)
	}
	if r.Hang || r.Abort {
		_ = flush()
	}
	if r.Hang {
		<-request.Context().Done()
	}
	if r.Abort {
		panic(http.ErrAbortHandler)
	}
}

// Requests returns the requests so far.
func (s *Server) Requests() []Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// Last returns the latest request.
func (s *Server) Last() Received {
	requests := s.Requests()
	return requests[len(requests)-1]
}

package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/bridle/bridle/internal/textx"
)

// liftSize is the size from which a result goes round the SDK, whose decoder would copy it about eight times.
const liftSize = 4 << 10

// A lineReader passes on a stream of messages one line at a time, each as rewrite returns it.
type lineReader struct {
	io.Closer
	session *session
	source  *bufio.Reader
	rewrite func(line []byte) []byte
	unread  []byte
	err     error
}

func (s *session) lines(source io.ReadCloser, rewrite func([]byte) []byte) *lineReader {
	return &lineReader{Closer: source, session: s, source: bufio.NewReaderSize(source, liftSize), rewrite: rewrite}
}

func (r *lineReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var line []byte
		if line, r.err = r.next(); r.err == nil || errors.Is(r.err, io.EOF) {
			r.unread = r.rewrite(line)
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// next is bufio's ReadBytes with a limit, and with no copy of a short line.
func (r *lineReader) next() ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.source.ReadSlice('\n')
		if size += len(piece); size > r.session.link.opts.MaxResult {
			r.session.overflowed.Store(true)
			return nil, errTooLarge
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			pieces = append(pieces, bytes.Clone(piece))
		case pieces == nil:
			return piece, err
		default:
			return bytes.Join(append(pieces, piece), nil), err
		}
	}
}

// eventLine rewrites a line of an event stream.
func (s *session) eventLine(line []byte) []byte {
	if data, isData := bytes.CutPrefix(line, []byte("data:")); isData && len(line) > liftSize {
		if stub := s.lift(data); stub != nil {
			return append([]byte("data:"), stub...)
		}
	}
	return line
}

// stdoutLine drops a line that is no JSON-RPC message, since many servers also print banners and logs there.
func (s *session) stdoutLine(line []byte) []byte {
	message := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if !bytes.HasPrefix(message, []byte("{")) || !bytes.Contains(message, []byte(`"jsonrpc"`)) {
		return nil
	}
	if stub := s.lift(message); stub != nil {
		return stub
	}
	return append(message, '\n')
}

// lift leaves the result of a large response with its request, and returns a response with an empty one.
// It returns nil for any other message. A message this large is never in a reader's own buffer, so it can be kept.
func (s *session) lift(message []byte) (stub []byte) {
	if len(message) <= liftSize {
		return nil
	}
	number, result := envelope(message)
	id, err := jsonrpc.MakeID(number)
	s.mu.Lock()
	defer s.mu.Unlock()
	p, waited := s.pending[id]
	if result == nil || err != nil || !waited {
		return nil
	}
	p.lifted = result
	s.pending[id] = p
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"result":{}}`+"\n", id.Raw())
}

// envelope returns a response's id, and the part of message that is its result. The result is nil if there is none.
func envelope(message []byte) (id float64, result []byte) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(message), textx.LenientJSON())
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '{' {
		return 0, nil
	}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return 0, nil
		}
		name := token.String()
		value, err := dec.ReadValue()
		switch end := int(dec.InputOffset()); {
		case err != nil, name == "error" && value.Kind() != 'n':
			return 0, nil
		case name == "id":
			id, _ = strconv.ParseFloat(string(value), 64) // ours are numbers from one up
		case name == "result":
			result = message[end-len(value) : end]
		}
	}
	return id, result
}

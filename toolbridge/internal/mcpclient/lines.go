package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// A lineReader passes on a stream of messages one line at a time, and fails at a line over the size limit.
type lineReader struct {
	io.Closer
	session *session
	source  *bufio.Reader
	filter  func(line []byte) []byte // may be nil
	unread  []byte
	err     error
}

func (s *session) lines(source io.ReadCloser, filter func([]byte) []byte) *lineReader {
	return &lineReader{Closer: source, session: s, source: bufio.NewReader(source), filter: filter}
}

func (r *lineReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.next()
		if r.err != nil && !errors.Is(r.err, io.EOF) {
			r.unread = nil
		} else if r.filter != nil {
			r.unread = r.filter(r.unread)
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
		size += len(piece)
		if size > r.session.link.opts.MaxResult {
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

// messageLine drops a line that is no JSON-RPC message, since many servers also print banners and logs there.
func messageLine(line []byte) []byte {
	message := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if !bytes.HasPrefix(message, []byte("{")) || !bytes.Contains(message, []byte(`"jsonrpc"`)) {
		return nil
	}
	return append(message, '\n')
}

package a2awire

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strings"
)

// maxResponse bounds what a client holds of one response or streamed event.
const maxResponse = 64 << 20

// ShieldResponses wraps the transport of an a2a-go client, so that responses get what Shield does for requests.
func ShieldResponses(next http.RoundTripper) http.RoundTripper { return shieldingTransport{next} }

type shieldingTransport struct{ next http.RoundTripper }

func (t shieldingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	pieces := bufio.NewScanner(resp.Body)
	pieces.Buffer(nil, maxResponse)
	isStream := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if !isStream {
		pieces.Split(wholeBody)
	}
	resp.Body, resp.ContentLength = &shieldedBody{Closer: resp.Body, pieces: pieces, isStream: isStream}, -1
	return resp, nil
}

func wholeBody(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

type shieldedBody struct {
	io.Closer
	pieces   *bufio.Scanner
	isStream bool
	unread   bytes.Buffer
	err      error
}

func (b *shieldedBody) Read(p []byte) (int, error) {
	if b.unread.Len() == 0 && b.err == nil {
		b.err = b.next()
	}
	if b.unread.Len() == 0 {
		return 0, b.err
	}
	return b.unread.Read(p)
}

// next reads the whole body, or of a stream one line or event.
func (b *shieldedBody) next() error {
	var event []byte
	for b.pieces.Scan() {
		line := b.pieces.Bytes()
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		switch {
		case !b.isStream:
			return b.add("", line, "")
		case isData && len(event)+len(data) > maxResponse:
			return bufio.ErrTooLong
		case isData: // an event's JSON may be spread over lines, and counts as a whole
			event = append(event, data...)
		case event == nil:
			b.unread.Write(line)
			return b.unread.WriteByte('\n')
		case len(line) == 0:
			return b.add("data:", event, "\n\n")
		}
	}
	if err := b.pieces.Err(); err != nil || event == nil {
		return cmp.Or(err, io.EOF)
	}
	return b.add("data:", event, "\n")
}

func (b *shieldedBody) add(before string, text []byte, after string) error {
	shielded, err := shieldResponse(text)
	if err != nil {
		return err
	}
	b.unread.WriteString(before)
	b.unread.Write(shielded)
	b.unread.WriteString(after)
	return nil
}

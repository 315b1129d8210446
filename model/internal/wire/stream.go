package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
)

// lineBytes holds the usual event of a stream. The connection has a larger buffer of its own.
const lineBytes = 1 << 10

// Payloads yields the payloads of a reply: the data of each server-sent event, or each JSON value of a
// body that is plain or line-delimited JSON. The body's first byte decides, because servers mislabel
// streams and ignore the request's "stream". A payload is valid until the next one is read.
func Payloads(body io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(body, lineBytes)
		var stitcher Stitcher
		stitched := func(payload []byte, err error) bool { return yield(stitcher.Stitch(payload), err) }
		first, err := skipBlank(reader)
		switch {
		case err != nil:
		case first == '{':
			err = readValues(reader, stitched)
		case first == '<':
			page, _ := reader.Peek(min(reader.Buffered(), 200))
			err = fmt.Errorf("the server sent a web page, not a model's reply; check the base URL: %q", page)
		default:
			err = readEvents(reader, stitched)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// Whole reads an answer that is one JSON value, and leaves just that as its body, for an SDK to decode.
func Whole(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	for payload, err := range Payloads(response.Body) {
		response.Body = io.NopCloser(bytes.NewReader(payload))
		return payload, err
	}
	return nil, fmt.Errorf("%w: the answer is empty", model.ErrCutShort)
}

// skipBlank passes a byte order mark, and the blank lines with which a busy server keeps a connection open.
func skipBlank(reader *bufio.Reader) (rune, error) {
	for {
		r, _, err := reader.ReadRune()
		if err != nil {
			return 0, err
		}
		if r > ' ' && r != '\uFEFF' {
			return r, reader.UnreadRune()
		}
	}
}

func readValues(reader io.Reader, yield func([]byte, error) bool) error {
	decoder := jsontext.NewDecoder(reader, textx.LenientJSON())
	for {
		value, err := decoder.ReadValue()
		if err != nil {
			return unreadable(err)
		}
		if !yield(value, nil) {
			return nil
		}
	}
}

// readEvents yields each event's data. Some servers leave out the blank line between events or after the
// last, so a line that is a whole payload by itself is not held back.
func readEvents(reader *bufio.Reader, yield func([]byte, error) bool) error {
	var data []byte
	for {
		line, err := readLine(reader)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		line = bytes.TrimSpace(line)
		value, isData := bytes.CutPrefix(line, []byte("data:"))
		if failure, ok := bytes.CutPrefix(line, []byte("error:")); ok { // older llama.cpp
			return model.ParseError(0, failure)
		}
		if isData || bytes.HasPrefix(line, []byte(`{"error"`)) { // a proxy's error comes without framing
			value = bytes.TrimSpace(value)
			if len(data) > 0 && startsPayload(value) && jsontext.Value(data).IsValid(textx.LenientJSON()) {
				if !yield(data, nil) {
					return nil
				}
				data = data[:0]
			}
			data = append(data, value...)
		}
		if len(data) > 0 && (len(line) == 0 || err != nil) {
			if !yield(data, nil) {
				return nil
			}
			data = data[:0]
		}
		if err != nil {
			return nil
		}
	}
}

func startsPayload(line []byte) bool {
	return bytes.HasPrefix(line, []byte(`{"`)) || string(line) == "[DONE]"
}

// readLine copies only a line that is longer than the reader's buffer.
func readLine(reader *bufio.Reader) ([]byte, error) {
	line, err := reader.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	line = bytes.Clone(line)
	rest, err := reader.ReadBytes('\n')
	return append(line, rest...), err
}

// Decode reads a payload. Half a character, which a server sends when a token ends inside one, is no error.
func Decode(payload []byte, into any) error {
	return unreadable(json.Unmarshal(payload, into, textx.LenientJSON()))
}

func unreadable(err error) error {
	_, syntactic := errors.AsType[*jsontext.SyntacticError](err)
	_, semantic := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, model.ErrCutShort), errors.Is(err, model.ErrReplyTooLarge):
	case syntactic:
		return fmt.Errorf("%w: %w", model.ErrCutShort, err)
	case semantic:
		return fmt.Errorf("the reply is not in the provider's format: %w", err)
	}
	return err
}

package mcpclient

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// An eventStream is what it takes to resume a stream of server-sent events.
type eventStream struct {
	lastID string
	retry  time.Duration
}

// next returns the data of the next message event that has any. The last one may lack its blank line.
func (s *eventStream) next(lines *lineReader) ([]byte, error) {
	var data []byte
	id, isMessage := s.lastID, true
	for {
		line, err := lines.next()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		line = bytes.TrimRight(line, "\r\n")
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if len(data) > 0 {
				data = append(data, '\n')
			}
			data = append(data, value...)
		case "event":
			isMessage = len(value) == 0 || string(value) == "message"
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				s.retry = time.Duration(ms) * time.Millisecond
			}
		}
		if len(data) > lines.session.link.opts.MaxResult {
			return nil, errTooLarge
		}
		if len(line) > 0 && err == nil {
			continue
		}
		if err == nil { // an event that was cut short must come again
			s.lastID = id
		}
		if isMessage && len(bytes.TrimSpace(data)) > 0 {
			return data, nil
		}
		if err != nil {
			return nil, err
		}
		data, isMessage = nil, true
	}
}

package bedrock

import (
	"bytes"
	"io"

	"github.com/aws/smithy-go/eventstream"

	"github.com/bridle/bridle/model/internal/wire"
)

// A stitchedStream mends a character that is split between two events, before the SDK makes each half a U+FFFD.
type stitchedStream struct {
	source   io.ReadCloser
	decoder  *eventstream.Decoder
	encoder  *eventstream.Encoder
	stitcher wire.Stitcher
	// frame is what is left to read of the current event, and payload is the decoder's buffer.
	frame   bytes.Buffer
	payload []byte
}

func (s *stitchedStream) Read(p []byte) (int, error) {
	if s.frame.Len() == 0 {
		event, err := s.decoder.Decode(s.source, s.payload)
		if err != nil {
			return 0, err
		}
		s.payload = event.Payload
		event.Payload = s.stitcher.Stitch(event.Payload)
		if err := s.encoder.Encode(&s.frame, event); err != nil {
			return 0, err
		}
	}
	return s.frame.Read(p)
}

func (s *stitchedStream) Close() error { return s.source.Close() }

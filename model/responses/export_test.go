package responses

import (
	"io"

	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/runtime/transcript"
)

func Read(body io.Reader) (*transcript.Reply, error) {
	return (&responder{endpoint: &chat.Service{}}).read(body, nil)
}

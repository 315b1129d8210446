package history

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// maxAttached bounds the large messages and files of one thread. In base64 it is 32 MiB, the size of request that Anthropic takes.
const maxAttached = 24 << 20

// attachedSize returns the size of a large message from the user, or of a result's large files.
func attachedSize(message *model.Message) int {
	size := 0
	switch {
	case message == nil:
	case message.Result != nil:
		_, size = measure([]*model.Message{message})
	default:
		size = transcript.Size(message.User)
	}
	if size <= transcript.AbridgedBytes {
		return 0
	}
	return size
}

// set puts a message in its position, and makes room for it by shortening the oldest large ones other than the request.
// That depends on the log alone, so every process shows the model the same.
func (h *Thread) set(pos int, message *model.Message) {
	h.attached += attachedSize(message) - attachedSize(h.messages[pos])
	h.messages[pos] = h.asCalled(message)
	if h.attached <= maxAttached {
		return
	}
	// Requests that were made share the old slice.
	h.messages = slices.Clone(h.messages)
	for i, old := range h.messages {
		if size := attachedSize(old); size > 0 && h.attached > maxAttached && i != pos && i != h.request {
			h.messages[i] = detach(old, size, min(h.excerptBytes, transcript.AbridgedBytes/2))
			h.attached -= size
		}
	}
}

// detach returns a message with notes for its files, and with only the start of a user's text.
func detach(message *model.Message, size, keep int) *model.Message {
	note := fmt.Sprintf("\n[This had %d bytes. Its files and the rest of its text are left out, to make room for later ones.]", size)
	if message.Result == nil {
		return &model.Message{User: transcript.Text(textx.Cut(transcript.Join(message.User), keep) + note)}
	}
	result := *message.Result
	result.Parts = transcript.Text(transcript.Join(result.Parts) + note)
	return &model.Message{Result: &result}
}

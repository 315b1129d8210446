package adapt

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

const leftOut = " [left out, because the model's server refused it: you cannot see its content]"

// steadyFaults is how many 500s a request must already have had before its content is blamed for one that names no cause.
const steadyFaults = 3

// mayBeAboutAFile allows for local servers, which answer a file that they cannot decode with a 500.
func mayBeAboutAFile(refusal *model.ProviderError, words string, earlierFaults int) bool {
	if refusal.Status != http.StatusInternalServerError {
		return errors.Is(refusal, model.ErrRejected) && anyOf("image", "pdf", "document", "audio", "file", "media")(words)
	}
	return !errors.Is(refusal, model.ErrContextOverflow) && (earlierFaults >= steadyFaults || anyOf("image", "failed to process inputs")(words))
}

func isAudio(part transcript.Part) bool {
	return part.IsFile() && strings.HasPrefix(wire.MediaType(part), "audio/")
}

// isBinary finds the files that some format sends as media, and not as text.
func isBinary(part transcript.Part) bool {
	return part.URL != "" || wire.IsImage(part) || wire.IsPDF(part) || isAudio(part) || !utf8.Valid(part.Bytes)
}

func partsOf(message *model.Message) []transcript.Part {
	if message.Result != nil {
		return message.Result.Parts
	}
	return message.User
}

// leaveOutFiles replaces files by notes. in is asked about the caller's message.
func (d *draft) leaveOutFiles(in func(*model.Message) bool, is func(transcript.Part) bool) bool {
	refused := func(part transcript.Part) bool { return part.IsFile() && is(part) }
	return d.replaceMessages(func(message *model.Message) *model.Message {
		parts := partsOf(message)
		if !slices.ContainsFunc(parts, refused) || !in(d.origin(message)) {
			return message
		}
		parts = slices.Clone(parts)
		for i, part := range parts {
			if refused(part) {
				parts[i] = transcript.Part{Text: part.String() + leftOut}
			}
		}
		if message.Result == nil {
			return &model.Message{User: parts}
		}
		result := *message.Result
		result.Parts = parts
		return &model.Message{Result: &result}
	})
}

// leaveOutSuspects numbers the messages that still hold files from 1, and leaves out the files of those that suspect picks.
func (d *draft) leaveOutSuspects(suspect func(nth, of int) bool) bool {
	var holders []*model.Message
	for _, message := range d.Messages {
		if slices.ContainsFunc(partsOf(message), func(part transcript.Part) bool { return part.IsFile() && isBinary(part) }) {
			holders = append(holders, d.origin(message))
		}
	}
	for i, message := range holders {
		if suspect(i+1, len(holders)) {
			d.suspects = append(d.suspects, message)
		}
	}
	return d.leaveOutFiles(func(m *model.Message) bool { return slices.Contains(d.suspects, m) }, isBinary)
}

// A verdict is what guesses have shown about a message's files.
type verdict struct{ suspected, refused atomic.Bool }

// blame records a guess that was accepted. After a 500 it takes two, since an outage may just have ended.
func (v *verdict) blame(afterFault bool) {
	before := v.suspected.Swap(true)
	if before || !afterFault {
		v.refused.Store(true)
	}
}

// verdictOn is kept with the message, so it lasts as long as the session stays in memory.
func (f *form) verdictOn(message *model.Message) *verdict {
	return model.Encoded(message, "refused by "+f.cfg.Model+" "+f.cfg.Address(), func() *verdict { return new(verdict) })
}

package runtime

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/runtime/transcript"
)

func (s *Session) normalize(in *Input) error {
	for _, id := range []string{s.ref.ID, s.ref.User, in.MessageID, in.NewTaskID} {
		if len(id) > maxIDBytes || !utf8.ValidString(id) {
			return fmt.Errorf("%w: an id must be UTF-8 of at most %d bytes", ErrInvalid, maxIDBytes)
		}
	}
	hasContent := func(p transcript.Part) bool { return p.IsFile() || strings.TrimSpace(p.String()) != "" }
	if len(in.Decisions) == 0 && !slices.ContainsFunc(in.Parts, hasContent) {
		return fmt.Errorf("%w: the message is empty", ErrInvalid)
	}
	in.Caller.User = cmp.Or(in.Caller.User, s.ref.User)
	in.ContextID = cmp.Or(in.ContextID, s.ref.ID)
	in.Repin = in.Repin || s.rt.opts.Repin
	var err error
	if in.Parts, err = asStored(in.Parts); err != nil {
		return fmt.Errorf("%w: a data part is not JSON: %w", ErrInvalid, err)
	}
	return nil
}

// asStored returns parts as they will come back from the store, so that a request is the same before and after a wake.
func asStored(parts []transcript.Part) ([]transcript.Part, error) {
	parts = slices.Clone(parts)
	for i := range parts {
		part := &parts[i]
		part.Text = strings.ToValidUTF8(part.Text, "\uFFFD")
		if part.Data != nil {
			data := jsontext.Value(bytes.Clone(part.Data))
			if err := data.Compact(); err != nil {
				return nil, err
			}
			part.Data = transcript.JSON(data)
		}
	}
	return parts, nil
}

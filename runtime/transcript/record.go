package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/bridle/bridle/internal/textx"
)

// A Kind names the field of an Entry that is set.
type Kind string

// The kinds of entry.
const (
	KindOpened    Kind = "opened"
	KindRevised   Kind = "revised"
	KindStarted   Kind = "started"
	KindDelegated Kind = "delegated"
	KindNote      Kind = "note"
	KindReply     Kind = "reply"
	KindResult    Kind = "result"
	KindAsked     Kind = "asked"
	KindDecided   Kind = "decided"
	KindSummary   Kind = "summary"
	KindTrimmed   Kind = "trimmed"
	KindBeat      Kind = "beat"
	KindEnded     Kind = "ended"
)

// A Label is the first line of a record. It is enough to find an entry, so that the rest need not be decoded.
type Label struct {
	Kind   Kind
	Thread string
	// IDs is a task and a message id for Started, a message id for Decided, and call ids for Reply and Result.
	IDs []string
}

// Label returns what the entry's record starts with.
func (e *Entry) Label() Label {
	label := Label{Thread: e.Thread}
	switch {
	case e.Opened != nil:
		label.Kind = KindOpened
	case e.Revised != nil:
		label.Kind = KindRevised
	case e.Started != nil:
		label.Kind, label.IDs = KindStarted, []string{e.Started.TaskID, e.Started.MessageID}
	case e.Delegated != nil:
		label.Kind = KindDelegated
	case e.Note != nil:
		label.Kind = KindNote
	case e.Reply != nil:
		label.Kind = KindReply
		for _, call := range e.Reply.Calls {
			label.IDs = append(label.IDs, call.ID)
		}
	case e.Result != nil:
		label.Kind, label.IDs = KindResult, []string{e.Result.CallID}
	case e.Asked != nil:
		label.Kind = KindAsked
	case e.Decided != nil:
		label.Kind, label.IDs = KindDecided, []string{e.Decided.MessageID}
	case e.Summary != nil:
		label.Kind = KindSummary
	case e.Trimmed != nil:
		label.Kind = KindTrimmed
	case e.Beat != nil:
		label.Kind = KindBeat
	case e.Ended != nil:
		label.Kind = KindEnded
	}
	return label
}

// ErrRecord means that a record is not one that this version writes.
var ErrRecord = errors.New("unreadable transcript record")

// Lenient returns the options that records are coded with. They take what models and tools really send: stray bytes in text, and repeated keys in their JSON.
func Lenient() json.Options {
	return json.JoinOptions(textx.LenientJSON(), jsontext.PreserveRawStrings(true), jsonv1.FormatDurationAsNano(true))
}

// Encode returns the entry's record: a line with its Label, then JSON.
func (e *Entry) Encode() ([]byte, error) {
	label := e.Label()
	if e.Abridged {
		return nil, fmt.Errorf("an abridged %s entry cannot be stored", label.Kind)
	}
	record := append(make(recordWriter, 0, usualRecord), string(label.Kind)+" "+url.QueryEscape(label.Thread)...)
	for _, id := range label.IDs {
		record = append(record, " "+url.QueryEscape(id)...)
	}
	record = append(record, '\n')
	if err := json.MarshalWrite(&record, e, Lenient()); err != nil {
		return nil, fmt.Errorf("encoding a %s entry: %w", label.Kind, err)
	}
	return record, nil
}

// usualRecord is room for a record without a long text, or for what follows such a text.
const usualRecord = 512

// A recordWriter stands in for a bytes.Buffer, which the encoder would double once more after a long text.
type recordWriter []byte

func (w *recordWriter) Write(data []byte) (int, error) {
	if len(data) > cap(*w)-len(*w) {
		*w = slices.Grow(*w, len(data)+usualRecord)
	}
	*w = append(*w, data...)
	return len(data), nil
}

// Decode returns the entry of a record.
func Decode(record []byte) (*Entry, error) {
	label, body, err := splitRecord(record)
	if err != nil {
		return nil, err
	}
	return decodeBody(label, body)
}

func splitRecord(record []byte) (label Label, body []byte, err error) {
	line, body, _ := bytes.Cut(record, []byte{'\n'})
	fields := strings.Split(string(line), " ")
	for i, field := range fields {
		fields[i], err = url.QueryUnescape(field)
		if err != nil {
			return Label{}, nil, fmt.Errorf("%w: %w", ErrRecord, err)
		}
	}
	if len(fields) < 2 {
		return Label{}, nil, fmt.Errorf("%w: it has no label", ErrRecord)
	}
	label = Label{Kind: Kind(fields[0]), Thread: fields[1], IDs: fields[2:]}
	var wantIDs int
	switch label.Kind {
	case KindStarted:
		wantIDs = 2
	case KindResult, KindDecided:
		wantIDs = 1
	case KindReply:
		wantIDs = len(label.IDs)
	case KindOpened, KindRevised, KindDelegated, KindNote, KindAsked, KindSummary, KindTrimmed, KindBeat, KindEnded:
	default:
		return Label{}, nil, fmt.Errorf("%w: its kind %.40q may come from a newer version of Bridle", ErrRecord, label.Kind)
	}
	if len(label.IDs) != wantIDs {
		return Label{}, nil, fmt.Errorf("%w: a %s label has %d ids", ErrRecord, label.Kind, len(label.IDs))
	}
	return label, body, nil
}

func decodeBody(label Label, body []byte) (*Entry, error) {
	entry := new(Entry)
	if err := json.Unmarshal(body, entry, Lenient()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRecord, err)
	}
	if entry.Label().Kind != label.Kind {
		return nil, fmt.Errorf("%w: it is labelled %s but holds something else", ErrRecord, label.Kind)
	}
	return entry, nil
}

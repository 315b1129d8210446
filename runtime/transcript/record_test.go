package transcript_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

var update = flag.Bool("update", false, "rewrite the golden records; a released format must stay readable")

// everyKind sets every field of every kind of entry.
func everyKind() []*transcript.Entry {
	runner, usage := transcript.Runner{Host: "pod-1", PID: 7}, transcript.Usage{Input: 4, Output: 3, Reasoning: 2, CachedInput: 1}
	call := transcript.Call{ID: "call 1", Name: "scale", Arguments: `{ "n": 9007199254740993`, Opaque: transcript.JSON(`"sig"`)}
	parts := []transcript.Part{
		{Text: "two\nlines <&>"}, {Data: transcript.JSON(`{"n":9007199254740993,"n":1.0}`)},
		{Bytes: []byte{0, 255}, MediaType: "image/png", Name: "a.png"}, {URL: "https://example.com/a"},
	}
	request := transcript.Request{
		ID: "r1", Call: call, Agent: "worker", Remote: &transcript.Remote{Call: call, TaskID: "rt", ContextID: "rc"},
		Questions: []transcript.Question{{Question: "Which?", Choices: []string{"a", "b"}, Multiple: true}},
	}
	entries := []*transcript.Entry{
		{Opened: &transcript.Opened{Session: "s", Agent: "kagent/helper", User: "u", Revision: "d1", ForkedFrom: "f"}},
		{Revised: &transcript.Revised{Revision: "d2"}},
		{Started: &transcript.Started{TaskID: "t1", MessageID: "m\n1%", Parts: parts, OutputSHA256: "o", Runner: runner}},
		{Thread: "worker/deep#1", Scope: "c0", Delegated: &transcript.Delegated{Agent: "worker/deep", Request: "look"}},
		{Note: &transcript.Note{Text: "a server is down"}},
		{Reply: &transcript.Reply{
			Text: "ok", Reasoning: "hm", Calls: []transcript.Call{call}, Finish: transcript.FinishLength, Format: "f",
			Opaque: transcript.JSON(`[1]`), Model: "m", Usage: usage, Elapsed: time.Second, Offer: "o1",
		}},
		{Asked: &transcript.Asked{Requests: []transcript.Request{request}, Held: []transcript.Request{request}}},
		{Decided: &transcript.Decided{MessageID: "m2", Parts: parts[:1], Runner: runner, Decisions: []transcript.Decision{
			{ID: "r1", Approved: true, Reason: "fine", Answers: [][]string{{"a"}}},
		}}},
		{Result: &transcript.Result{
			CallID: call.ID, Name: "scale", Status: transcript.StatusOK, Parts: parts[:1],
			Structured: transcript.JSON(`{}`), RemoteSession: "rc", Elapsed: time.Millisecond,
		}},
		{Trimmed: &transcript.Trimmed{Bytes: 2048}},
		{Summary: &transcript.Summary{Text: "gist", Keep: 5, Request: 2, Model: "m", Usage: usage}},
		{Beat: &transcript.Beat{}},
		{Ended: &transcript.Ended{State: transcript.Failed, Reason: transcript.ReasonModel, Message: "no", Output: transcript.JSON(`{}`)}},
	}
	for i, entry := range entries {
		entry.Index, entry.Time = i, time.Date(2027, 1, 2, 3, 4, 5, i, time.UTC)
	}
	return entries
}

const golden, separator = "testdata/records-v1.txt", "\n\n"

func encode(t testing.TB, entries []*transcript.Entry) (records [][]byte) {
	for _, entry := range entries {
		record, err := entry.Encode()
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func TestStoredRecordsStayReadable(t *testing.T) {
	want := everyKind()
	encoded := bytes.Join(encode(t, want), []byte(separator))
	if *update {
		if err := os.WriteFile(golden, encoded, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(golden)
	if err != nil || !bytes.Equal(stored, encoded) {
		t.Errorf("the records differ from %s (%v):\n%s", golden, err, encoded)
	}
	var log transcript.Log
	if err := log.Load(bytes.Split(stored, []byte(separator))); err != nil {
		t.Fatal(err)
	}
	if got, err := log.Entries(0, log.Len()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read back %+v, %v", got, err)
	}
	if index, _ := log.Message("m\n1%"); index != 2 {
		t.Errorf("the message is found at %d", index)
	}
}

func TestARecordIsDecodedOnlyWhenAskedFor(t *testing.T) {
	records := encode(t, everyKind())
	records[4] = []byte("note \n{damaged")
	var log transcript.Log
	if err := log.Load(records); err != nil {
		t.Fatal(err)
	}
	if _, err := log.Entries(5, log.Len()); err != nil {
		t.Error(err)
	}
	if _, err := log.Entry(4); !errors.Is(err, transcript.ErrRecord) {
		t.Errorf("got %v for the damaged record", err)
	}
}

func TestUnknownRecordsAreRefused(t *testing.T) {
	opened := encode(t, everyKind())[0]
	for _, record := range []string{"", "future \n{}", "started  only-one-id\n{}", "result %zz id\n{}", string(opened)} {
		var log transcript.Log
		if err := log.Load([][]byte{opened, []byte(record)}); !errors.Is(err, transcript.ErrRecord) {
			t.Errorf("%q gave %v", record, err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	records := encode(f, everyKind())
	for _, record := range records {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		var log, again transcript.Log
		if log.Load([][]byte{records[0], records[2], record}) != nil {
			return
		}
		entries, err := log.Entries(0, log.Len())
		if err != nil {
			return
		}
		for _, turn := range transcript.Turns(entries) {
			turn.Tree()
			turn.Unanswered()
			turn.Answer()
		}
		first := encode(t, entries)
		if err := again.Load(first); err != nil {
			t.Fatal(err)
		}
		entries, err = again.Entries(0, again.Len())
		if err != nil || !reflect.DeepEqual(encode(t, entries), first) {
			t.Fatalf("%q does not survive a round trip: %v", record, err)
		}
	})
}

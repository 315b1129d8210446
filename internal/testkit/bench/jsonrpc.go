package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
)

// jsonRPC is A2A 1.0 streaming over JSON-RPC. The SDK's client would decode each event while the clock runs, and so
// charge a runtime for the client's work.
type jsonRPC struct {
	client *http.Client
	url    string
	token  string // empty for none
	// onFirstWord, if set, is called when the answer begins to arrive.
	onFirstWord func()
}

func (t jsonRPC) send(ctx context.Context, session string, s script) (reply, error) {
	request := fmt.Sprintf(`{"jsonrpc":"2.0","id":"1","method":"SendStreamingMessage","params":{"message":`+
		`{"messageId":"message-%d","contextId":%q,"role":"ROLE_USER","parts":[{"text":"%s"}]}}}`, s.id, session, s.question())
	header := http.Header{"Accept": {"text/event-stream"}, "A2a-Version": {"1.0"}}
	if t.token != "" {
		header.Set("Authorization", "Bearer "+t.token)
	}
	stream := watchedStream{onFirstWord: t.onFirstWord}
	_, err := post(ctx, t.client, t.url, header, strings.NewReader(request), &stream)
	return func() ([]a2a.Event, error) { return decodeStream(stream.received.Bytes()) }, err
}

// A watchedStream keeps what a client receives, and tells of the answer's first word.
type watchedStream struct {
	received    bytes.Buffer
	onFirstWord func()
}

var firstWord = textx.Regexp(`"artifactUpdate".*"text":"answer~`)

func (w *watchedStream) Write(p []byte) (int, error) {
	w.received.Write(p)
	if w.onFirstWord != nil && firstWord().Match(w.received.Bytes()) {
		w.onFirstWord()
		w.onFirstWord = nil
	}
	return len(p), nil
}

func decodeStream(reply []byte) ([]a2a.Event, error) {
	var events []a2a.Event
	for line := range bytes.Lines(reply) {
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			continue
		}
		var response struct {
			Result a2a.StreamResponse `json:"result"`
			Error  jsontext.Value     `json:"error"`
		}
		if err := json.Unmarshal(data, &response); err != nil {
			return nil, fmt.Errorf("decode the event %.300q: %w", data, err)
		}
		if response.Result.Event == nil {
			return nil, fmt.Errorf("the stream carried the error %.300s", response.Error)
		}
		events = append(events, response.Result.Event)
	}
	if len(events) == 0 {
		return nil, fmt.Errorf("the reply is not an event stream: %.300q", reply)
	}
	return events, nil
}

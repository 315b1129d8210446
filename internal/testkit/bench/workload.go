package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/runtime/transcript"
)

const (
	usualTools      = 50
	resultBytes     = 2048
	usualChunks     = 20
	systemPrompt    = "You look after a cluster. Call one tool, then answer."
	toolDescription = "Lists the resources of one kind that match a query, with their status and recent events."
	toolSchema      = `{"type":"object","properties":{"query":{"type":"string","description":"What to look for."},` +
		`"namespace":{"type":"string","description":"The namespace to search."},` +
		`"limit":{"type":"integer","description":"The most rows to return."}},"required":["query"]}`
)

// A shape is the size of a turn. The zero shape is a short question, one tool call and usualChunks chunks.
type shape struct {
	chunks, calls int
	padding       int // further bytes in the question
	pace          pace
}

// A script fixes every text of one turn. Each text has a marker, "kind~id~", and holds nothing that JSON
// escapes, so that it can be found in a request without decoding the request.
type script struct {
	id int
	shape
	history []string // the texts of the turns before it
}

func newScript(id int, s shape) script {
	s.chunks, s.calls = cmp.Or(s.chunks, usualChunks), cmp.Or(s.calls, 1)
	return script{id: id, shape: s}
}

func (s script) marker(kind string) string { return kind + "~" + strconv.Itoa(s.id) + "~" }
func (s script) query() string             { return s.marker("query") }
func (s script) summary() string           { return s.marker("summary") }

func (s script) question() string {
	return strings.TrimSpace(filler(s.padding)) + s.marker("question") + strconv.Itoa(s.chunks) + "~ Which pods are not ready?"
}

func (s script) result() string { return (s.marker("result") + filler(resultBytes))[:resultBytes] }

func filler(bytes int) string {
	const row = " pod web-7d4b9 Running 0 restarts;"
	return strings.Repeat(row, bytes/len(row)+1)[:bytes]
}

// call returns the turn's tool call number i, from 0.
func (s script) call(i int) transcript.Call {
	return transcript.Call{
		ID: fmt.Sprintf("call_%d_%d", s.id, i), Name: toolName((s.id + i) % usualTools), Arguments: `{"query":"` + s.query() + `"}`,
	}
}

// chatCall is a call as a chat completions object, which suits both a stream and a history.
func chatCall(call transcript.Call) string {
	return fmt.Sprintf(`{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}`, call.ID, call.Name, call.Arguments)
}

func (s script) pieces() []string {
	pieces := append(make([]string, 0, s.chunks), s.marker("answer"))
	for i := 1; i < s.chunks; i++ {
		pieces = append(pieces, " word"+strconv.Itoa(i))
	}
	return pieces
}

func (s script) answer() string { return strings.Join(s.pieces(), "") }

// lastQuestion returns the id and the chunks of the newest question in a request.
func lastQuestion(request []byte) (s script, ok bool) {
	const marker = "question~"
	at := bytes.LastIndex(request, []byte(marker))
	if at < 0 {
		return script{}, false
	}
	_, err := fmt.Fscanf(bytes.NewReader(request[at+len(marker):]), "%d~%d~", &s.id, &s.chunks)
	return s, err == nil
}

func toolName(i int) string { return fmt.Sprintf("inspect_%02d", i) }

func catalogue(size int) []*mcp.Tool {
	tools := make([]*mcp.Tool, size)
	for i := range tools {
		tools[i] = &mcp.Tool{
			Name:        toolName(i),
			Description: toolDescription,
			InputSchema: jsontext.Value(toolSchema),
		}
	}
	return tools
}

package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A fault makes the floor's relay misbehave as a runtime might.
type fault struct {
	// outbound turns one request to the model or the MCP server into the requests that are really sent.
	outbound func(body string) []string
	// reply rewrites the A2A stream.
	reply func(stream string) string
}

func (f fault) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	bodies := []string{string(body)}
	if f.outbound != nil {
		bodies = f.outbound(string(body))
	}
	for _, body := range bodies {
		if _, err := post(req.Context(), http.DefaultClient, req.URL.String(), req.Header, strings.NewReader(body), io.Discard); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func serveRelay(t *testing.T, f fault) (*backend, transport) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("SKIPPED: the floor syncs a folder, which Windows cannot")
	}
	b, err := startBackend(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.close)
	r := newRelay(agent{}.config(b, t.TempDir()), http.DefaultTransport)
	if _, err := r.mcpHeader(); err != nil {
		t.Fatal(err)
	}
	r.client = &http.Client{Transport: f}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		recorder := httptest.NewRecorder()
		r.ServeHTTP(recorder, req)
		stream := recorder.Body.String()
		if f.reply != nil {
			stream = f.reply(stream)
		}
		w.WriteHeader(recorder.Code)
		_, _ = io.Copy(w, bytes.NewBufferString(stream))
	}))
	t.Cleanup(server.Close)
	return b, jsonRPC{client: server.Client(), url: server.URL}
}

func replacing(pattern, with string) func(string) string {
	return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
}

func editing(pattern, with string) fault {
	return fault{outbound: func(body string) []string { return []string{replacing(pattern, with)(body)} }}
}

func sending(times int, marker string) fault {
	return fault{outbound: func(body string) []string {
		if strings.Contains(body, marker) {
			return slices.Repeat([]string{body}, times)
		}
		return []string{body}
	}}
}

func TestVerification(t *testing.T) {
	for name, test := range map[string]struct {
		fault fault
		want  string // "" for no error
	}{
		"honest":              {},
		"forgets an answer":   {editing(`answer~1~`, ""), `turn 2: model request 1 lacks history: "answer~1~`},
		"forgets old turns":   {editing(`question~1~.*(question~3~)`, "$1"), `turn 3: model request 1 lacks history: "question~1~`},
		"trims an old result": {editing(`(result~1~) pod(.*question~2~)`, "$1$2"), `turn 2: model request 1 lacks history: "result~1~`},
		"reorders history":    {editing(`(query~1~)(.*)(answer~1~)`, "$3$2$1"), "turn 2: model request 1 lacks history"},
		"drops the prompt":    {editing(systemPrompt, ""), "turn 1: model request 1 lacks the system prompt"},
		"hides a tool":        {editing(`"inspect_49","description":"[^"]*"`, `""`), "offers 49 tools"},
		"skips the tool":      {sending(0, "tools/call"), "the tools that ran are []"},
		"repeats the tool":    {sending(2, "tools/call"), "the tools that ran are [inspect_01 inspect_01]"},
		"skips the model":     {sending(0, "result~1~"), "the model was called 1 times"},
		"fails the task":      {fault{reply: replacing("COMPLETED", "FAILED")}, "ended as TASK_STATE_FAILED"},
		"never finishes":      {fault{reply: replacing("COMPLETED", "WORKING")}, "ended as TASK_STATE_WORKING"},
		"loses a chunk":       {fault{reply: replacing(" word7", "")}, "the answer is"},
		"streams an error":    {fault{reply: replacing(`"result":.*`, `"error":{"message":"locked"}}`)}, "locked"},
		"sends no events":     {fault{reply: replacing("data: ", "")}, "not an event stream"},
	} {
		t.Run(name, func(t *testing.T) {
			b, via := serveRelay(t, test.fault)
			talk := newConversation(b, agent{})
			_, err := converse(t.Context(), via, 3, shape{}, func() *conversation { return talk })
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got the error %v, want %q", err, test.want)
			}
		})
	}
}

func TestCrowdCountsFailedTurns(t *testing.T) {
	var replies atomic.Int32
	b, via := serveRelay(t, fault{reply: func(stream string) string {
		if replies.Add(1)%4 == 0 {
			return strings.Replace(stream, "COMPLETED", "FAILED", 1)
		}
		return stream
	}})
	s, err := talkAtOnce(t.Context(), b, via)
	if err != nil || s.turns != 320 || s.failed != 80 {
		t.Errorf("%d of %d turns failed (error %v), want 80 of 320", s.failed, s.turns, err)
	}
}

func TestStreamedArtifactsAppendOrReplace(t *testing.T) {
	var stream string
	for _, update := range []string{`"a"}]}`, `"b"}]},"append":true`, `"whole"}]}`, `" end"}]},"append":true`} {
		stream += `data: {"result":{"artifactUpdate":{"artifact":{"artifactId":"1","parts":[{"text":` + update + "}}}\n\n"
	}
	events, err := decodeStream([]byte(stream))
	if err != nil {
		t.Fatal(err)
	}
	if got := foldEvents(events).Artifacts; len(got) != 1 || textOf(got[0].Parts) != "whole end" {
		t.Errorf("got %d artifacts, the first with %q", len(got), textOf(got[0].Parts))
	}
}

func TestRowsAreInterleavedAndJudgedByMedians(t *testing.T) {
	for name, test := range map[string]struct {
		target float64
		failed int
		want   string
	}{
		"met":          {4, 0, "| Row | 12.0 ms (10.0–56.0) | 3.00 ms (2.00–3.50) | - | 4.00x | 4x, none failing | met |\n"},
		"too slow":     {4.1, 0, "| 4.00x | 4.1x, none failing | missed |\n"},
		"failed turns": {4, 1, ", 3 of 30 turns fail | - | 4.00x | 4x, none failing | missed |\n"},
	} {
		t.Run(name, func(t *testing.T) {
			figures := map[string][]float64{"B": {4, 1, 3}, "P": {100, 8, 12}}
			var order string
			measure := func(_ context.Context, c *contender) (sample, error) {
				value := figures[c.name][strings.Count(order, c.name)]
				order += c.name
				return sample{values: []float64{value}, turns: 10, failed: test.failed}, nil
			}
			f := field{bridle: &contender{name: "B"}, peer: &contender{name: "P"}}
			r, err := f.measure(t.Context(), scenario{title: "Row", unit: "ms", target: test.target, rounds: 3, measure: measure})
			if err != nil {
				t.Fatal(err)
			}
			if got := r.markdown(); order != "BPPBBP" || !strings.HasSuffix(got, test.want) {
				t.Errorf("ran in the order %s and reported %q, want BPPBBP and %q", order, got, test.want)
			}
		})
	}
}

func TestGroupsAreJudgedByTheirLimits(t *testing.T) {
	figures := func(milliseconds, trips float64) measure {
		return func(context.Context, *contender) (sample, error) {
			return sample{values: series{milliseconds}, cpu: series{1}, trips: series{trips}}, nil
		}
	}
	g, err := field{}.compare(t.Context(), scenario{name: "g", title: "Group", rounds: 1, variants: []variant{
		{title: "A", measure: figures(10, 3), maxTrips: 3},
		{title: "B", measure: figures(15, 4), maxTrips: 3},
		{title: "C", measure: figures(15, 1), maxRatio: 1.25},
		{title: "D", measure: figures(20, 1), maxMilliseconds: 20},
	}})
	const want = `| **Group** (` + "`g`" + `) |  |  |  |  |  |  |
| A | 10.0 ms | 1.00 ms | 1.00x | 3 | at most 3 round trips | met |
| B | 15.0 ms | 1.00 ms | 1.50x | 4 | at most 3 round trips | missed |
| C | 15.0 ms | 1.00 ms | 1.50x | 1 | at most 1.25x | missed |
| D | 20.0 ms | 1.00 ms | 2.00x | 1 | at most 20 ms | met |
`
	if got := g.markdown(); err != nil || got != want {
		t.Errorf("got the error %v and\n%swant\n%s", err, got, want)
	}
}

func TestTripsAreTheLongestChainOfRequests(t *testing.T) {
	at := func(ms int64) time.Time { return time.UnixMilli(ms) }
	var b bucket
	// One began too early, three overlap, two follow each other beside a slow one, and one ends too late.
	for _, span := range [][2]int64{{0, 12}, {10, 30}, {11, 31}, {12, 35}, {36, 56}, {57, 77}, {36, 90}, {90, 110}} {
		b.requests = append(b.requests, request{at(span[0]), at(span[1])})
	}
	if got := b.trips(at(10), at(100)); got != 3 {
		t.Errorf("counted %d round trips, want 3", got)
	}
}

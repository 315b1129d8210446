package modeltest

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// carries checks that each text is in the request once.
func (t *trial) carries(sent Received, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if n := sent.Count(text); n != 1 {
			t.Errorf("%q is sent %d times in %s", text, n, sent.Body)
		}
	}
}

func encoded(file transcript.Part) string { return base64.StdEncoding.EncodeToString(file.Bytes) }

// afterCalls returns a request in which two calls have each got a result of the given parts.
func afterCalls(reply transcript.Reply, parts ...transcript.Part) model.Request {
	if reply.Calls == nil {
		reply.Calls = twoCalls()
	}
	return model.Request{Tools: twoTools(), Messages: append([]*model.Message{User("go")}, Step(&reply, parts...)...)}
}

func requestCases() []contractCase {
	return []contractCase{
		{"the system prompt arrives unchanged", false, func(t *trial) {
			for _, prompt := range []string{" Check {repo} in ${HOME}.\r\n<a> & \"b\" {{.C}}\n", "Another prompt."} {
				sent := t.sent(model.Request{System: prompt})
				if got := sent.Get(t.System).Str; got != prompt || sent.Count(prompt) != 1 {
					t.Errorf("sent %s", sent.Body)
				}
			}
		}},
		{"an earlier answer has the assistant's role", false, func(t *trial) {
			sent := t.sent(model.Request{Messages: []*model.Message{
				User("first"), {Reply: &transcript.Reply{Text: "earlier answer"}}, User("second"), User("third"),
			}})
			t.carries(sent, "first", "earlier answer", "second", "third")
			for _, message := range sent.Get(t.History).Array() {
				role := message.Get("role").Str
				if (count(message, "earlier answer") == 1) != (role == "assistant" || role == "model") {
					t.Errorf("wrong role in %s", message.Raw)
				}
			}
		}},
		{"no sampling default is sent", false, func(t *trial) {
			body := t.sent(model.Request{}).Body
			for _, name := range []string{"temperature", "top_p", "topP", "top_k", "topK", "seed", "tools", "toolConfig"} {
				if strings.Contains(body, `"`+name+`"`) {
					t.Errorf("%s is in %s", name, body)
				}
			}
		}},
		{"tools are offered", false, func(t *trial) {
			t.carries(t.sent(model.Request{Tools: twoTools()}), "get_pod", "Gets a pod.", "the pod's name", "list_nodes")
		}},
		{"schemas keep their order and their digits", false, func(t *trial) {
			schema := transcript.JSON(`{"type":"object","properties":{"why":{"type":"string"},"answer":{"type":"integer","enum":[` + bigInteger + `]}}}`)
			for _, request := range []model.Request{{Output: schema}, {Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "t", Schema: schema}}}}} {
				if _, rest, _ := strings.Cut(t.sent(request).Body, "why"); !strings.Contains(rest, "answer") || !strings.Contains(rest, bigInteger) {
					t.Errorf("sent %s", t.server.Last().Body)
				}
			}
		}},
		{"an empty result is sent", false, func(t *trial) {
			sent := t.sent(afterCalls(transcript.Reply{}))
			history := sent.Get(t.History)
			if count(history, "callTwo02") < 2 && count(history, "list_nodes") < 2 {
				t.Errorf("the second call has no result in %s", history.Raw)
			}
		}},
		{"broken arguments leave the history valid", false, func(t *trial) {
			calls := []transcript.Call{{ID: "callOne01", Name: "get_pod", Arguments: `{"ns":"unfinished`}, {ID: "callTwo02", Name: "list_nodes"}}
			if sent := t.sent(afterCalls(transcript.Reply{Calls: calls}, transcript.Part{Text: "bad"})); strings.Contains(sent.Body, "unfinished") {
				t.Errorf("sent %s", sent.Body)
			}
		}},
		{"invalid UTF-8 does not fail a request", false, func(t *trial) {
			t.carries(t.sent(model.Request{Messages: []*model.Message{User("before \xff\x00 after")}}), "before \uFFFD\x00 after")
		}},
		{"another format's opaque data stays behind", false, func(t *trial) {
			calls := twoCalls()
			calls[0].Opaque = transcript.JSON(`{"signature":"Zm9yZWlnbg=="}`)
			reply := transcript.Reply{Text: "visible", Calls: calls, Format: "some other", Opaque: transcript.JSON(`[{"signature":"Zm9yZWlnbg=="}]`)}
			if sent := t.sent(afterCalls(reply, transcript.Part{Text: "ok"})); sent.Count("Zm9yZWlnbg") != 0 || sent.Count("visible") != 1 {
				t.Errorf("sent %s", sent.Body)
			}
		}},
		{"images, files and data reach the model", false, func(t *trial) {
			pdf := transcript.Part{Bytes: []byte("%PDF-1.7 a report"), MediaType: "application/pdf", Name: "report.pdf"}
			sent := t.sent(model.Request{Messages: []*model.Message{{User: []transcript.Part{
				{Text: "see these"}, PNG("a"), pdf,
				{Data: transcript.JSON(`{"uid":` + bigInteger + `}`)},
				{Bytes: []byte("kind: Pod"), MediaType: "application/yaml", Name: "pod.yaml"},
				{Bytes: []byte("\x00\x01\xff"), MediaType: "application/x-core", Name: "heap.dump"},
				{URL: "https://files.example/notes.docx"},
			}}}})
			t.carries(sent, "see these", encoded(PNG("a")), bigInteger, "kind: Pod", "heap.dump", "https://files.example/notes.docx")
			if t.NoPDF {
				t.carries(sent, "report.pdf")
			} else {
				t.carries(sent, encoded(pdf))
			}
		}},
		{"an image in a result reaches the model", false, func(t *trial) {
			request := afterCalls(transcript.Reply{Calls: twoCalls()[:1]}, transcript.Part{Text: "a chart"}, PNG("b"))
			t.carries(t.sent(request), "a chart", encoded(PNG("b")))
		}},
		{"the output schema is sent", false, func(t *trial) {
			t.serve(t.render(Answer{Text: []string{`{"verdict":`, `"ok"}`}}))
			schema := `{"type":"object","properties":{"verdict":{"type":"string","description":"what was found"}},` +
				`"required":["verdict"],"additionalProperties":false}`
			if reply := t.ask(model.Request{Output: transcript.JSON(schema)}); reply.Text != `{"verdict":"ok"}` {
				t.Errorf("got %+v", reply)
			}
			t.carries(t.server.Last(), "what was found")
		}},
		{"the prefix is the same from step to step, and after a restart", false, func(t *trial) {
			history := func() []*model.Message {
				return append(afterCalls(transcript.Reply{Text: "so"}, transcript.Part{Text: "r"}).Messages,
					&model.Message{Reply: &transcript.Reply{Text: "done"}}, User("more"))
			}
			// Breakpoints move on with each step, and are no part of what is cached.
			request := model.Request{System: "prompt", Tools: twoTools(), Messages: history(), NoCache: true}
			first := t.sent(request)
			request.Messages = append(request.Messages, &model.Message{Reply: &transcript.Reply{Text: "again"}}, User("last"))
			second := t.sent(request)
			before, after := first.Get(t.History), second.Get(t.History)
			sameRaw := func(a, b gjson.Result) bool { return a.Raw == b.Raw }
			if n := len(before.Array()); n == 0 || len(after.Array()) <= n || !slices.EqualFunc(before.Array(), after.Array()[:n], sameRaw) ||
				strings.Replace(first.Body, before.Raw, "", 1) != strings.Replace(second.Body, after.Raw, "", 1) {
				t.Errorf("the prefix changed:\n%s\n%s", first.Body, second.Body)
			}
			t.serve(t.fine())
			if again := t.sent(model.Request{System: "prompt", Tools: twoTools(), Messages: history(), NoCache: true}); again.Body != first.Body {
				t.Errorf("a restart changed the request:\n%s\n%s", first.Body, again.Body)
			}
		}},
	}
}

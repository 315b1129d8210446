package modeltest

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

const bigInteger = "9007199254740993"

func twoCalls() []transcript.Call {
	return []transcript.Call{
		{ID: "callOne01", Name: "get_pod", Arguments: `{"name":"web \"1\"","uid":` + bigInteger + `}`},
		{ID: "callTwo02", Name: "list_nodes", Arguments: `{}`},
	}
}

func twoTools() *model.Tools {
	return &model.Tools{Specs: []*transcript.ToolSpec{
		{Name: "get_pod", Description: "Gets a pod.", Schema: transcript.JSON(`{"type":"object","properties":{` +
			`"name":{"type":"string","description":"the pod's name"},"uid":{"type":"integer"}},"required":["name"]}`)},
		{Name: "list_nodes", Schema: transcript.JSON(`{"type":"object"}`)},
	}}
}

// sameCalls leaves ids aside, which not every format has.
func sameCalls(a, b []transcript.Call) bool {
	return slices.EqualFunc(a, b, func(a, b transcript.Call) bool {
		first, ok := a.Object()
		second, _ := b.Object()
		return ok && a.Name == b.Name && string(first) == string(second)
	})
}

// stored returns a reply as it comes back after a restart, with the ids that the runtime would add.
func (t *trial) stored(reply *transcript.Reply) *transcript.Reply {
	encoded, err := json.Marshal(reply)
	loaded := &transcript.Reply{}
	if err == nil {
		err = json.Unmarshal(encoded, loaded)
	}
	if err != nil {
		t.Fatalf("the reply cannot be stored: %v", err)
	}
	for i := range loaded.Calls {
		if loaded.Calls[i].ID == "" {
			loaded.Calls[i].ID = "minted_" + loaded.Calls[i].Name
		}
	}
	return loaded
}

func replyCases() []contractCase {
	return []contractCase{
		{"text", true, func(t *trial) {
			pieces := []string{"Grüße, ", "世界 🙂\n\n", "data: \"quoted\" \\ ", strings.Repeat("long ", 20_000)}
			t.serve(t.render(Answer{Text: pieces}))
			reply, want := t.ask(model.Request{}), strings.Join(pieces, "")
			if reply.Text != want || reply.Finish != "" || len(reply.Calls) != 0 || reply.Model == "" {
				t.Errorf("got %.300v", *reply)
			}
			if t.stream && (t.streamed().Text != want || len(t.deltas) < len(pieces)) {
				t.Errorf("%d pieces were streamed, as %.100q", len(t.deltas), t.streamed().Text)
			}
		}},
		{"usage", true, func(t *trial) {
			want := transcript.Usage{Input: 120, Output: 34, Reasoning: 5, CachedInput: 100}
			if t.NoUsageDetails {
				want.CachedInput = 0
			}
			if t.NoUsageDetails || t.NoReasoningUsage {
				want.Reasoning = 0
			}
			if t.CacheWrites {
				want.CacheWrite = 10
			}
			t.serve(t.render(Answer{Text: []string{"ok"}, Usage: want}))
			if got := t.ask(model.Request{}).Usage; got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}},
		{"calls beside text keep their digits there and back", true, func(t *trial) {
			t.serve(t.render(Answer{Text: []string{"Looking."}, Calls: twoCalls()}), t.fine())
			reply := t.ask(model.Request{Tools: twoTools()})
			if reply.Text != "Looking." || reply.Finish != "" || !sameCalls(reply.Calls, twoCalls()) {
				t.Fatalf("got %+v", reply)
			}
			step := Step(t.stored(reply), transcript.Part{Data: transcript.JSON(`{"size":9007199254740995}`)})
			sent := t.sent(model.Request{Tools: twoTools(), Messages: append([]*model.Message{User("go")}, step...)})
			if strings.Count(sent.Body, bigInteger) != 1 || strings.Count(sent.Body, "9007199254740995") != 2 || sent.Count("Looking.") != 1 {
				t.Errorf("sent %s", sent.Body)
			}
		}},
		{"reasoning goes back after a restart", true, func(t *trial) {
			answer := Answer{Reasoning: "The pod first.", Signature: "c2lnbmVkIHRob3VnaHRz", Calls: twoCalls()}
			t.serve(t.render(answer))
			reply := t.ask(model.Request{Tools: twoTools()})
			if reply.Reasoning != answer.Reasoning || reply.Text != "" || t.stream && t.streamed() != (model.Delta{Reasoning: answer.Reasoning}) {
				t.Fatalf("got %+v, streamed as %+v", reply, t.deltas)
			}
			want := answer.Signature
			if t.Unsigned {
				want = answer.Reasoning
			}
			t.serve(t.fine())
			step := Step(t.stored(reply), transcript.Part{Text: "found"})
			if sent := t.sent(model.Request{Tools: twoTools(), Messages: append([]*model.Message{User("go")}, step...)}); sent.Count(want) != 1 {
				t.Errorf("%q is not sent once in %s", want, sent.Body)
			}
		}},
		{"the output limit is reported", true, func(t *trial) {
			t.serve(t.render(Answer{Text: []string{"It was the best of"}, Finish: transcript.FinishLength}))
			if reply := t.ask(model.Request{}); reply.Finish != transcript.FinishLength || reply.Text != "It was the best of" {
				t.Errorf("got %+v", reply)
			}
		}},
		{"an empty reply is no error", true, func(t *trial) {
			t.serve(t.render(Answer{}))
			if reply := t.ask(model.Request{}); reply.Text != "" || len(reply.Calls) != 0 {
				t.Errorf("got %+v", reply)
			}
		}},
		{"concurrent requests share messages and tools", true, func(t *trial) {
			t.serve(t.fine())
			request := model.Request{System: "s", Tools: twoTools(), Messages: []*model.Message{User("shared")}, Stream: t.stream}
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() {
					if reply, err := t.model.Generate(t.Context(), &request, func(model.Delta) {}); err != nil || reply.Text != "All is well." {
						t.Errorf("got %+v, %v", reply, err)
					}
				})
			}
			group.Wait()
			for _, sent := range t.server.Requests() {
				if sent.Body != t.server.Last().Body {
					t.Fatalf("two requests differ:\n%s\n%s", sent.Body, t.server.Last().Body)
				}
			}
		}},
	}
}

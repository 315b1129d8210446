package runtime_test

import (
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

func foreignTurn(taskID string, entries ...*transcript.Entry) *transcript.Turn {
	started := &transcript.Entry{Started: &transcript.Started{TaskID: taskID, Parts: transcript.Text("about " + taskID)}}
	return &transcript.Turn{Entries: append([]*transcript.Entry{started}, entries...)}
}

var completed = &transcript.Entry{Ended: &transcript.Ended{State: transcript.Completed}}

func TestImport(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt), testmcp.Fixed("delete", "deleted"))
	call := &transcript.Entry{Reply: &transcript.Reply{Calls: []transcript.Call{{ID: "same", Name: "delete", Arguments: "{}"}}}}
	result := func(id string) *transcript.Entry {
		return &transcript.Entry{Result: &transcript.Result{CallID: id, Status: transcript.StatusOK, Parts: transcript.Text("result of " + id)}}
	}
	turns := []*transcript.Turn{
		foreignTurn("a", call, result("same"), result("stray"), &transcript.Entry{Reply: scripted.Say("Done.")}, completed),
		foreignTurn("b", call),
	}
	for range 2 {
		isError(t, w.session().Import(t.Context(), w.revision(), turns), nil)
	}
	w.complete(w.session(), "next")
	checkPairs(t, w.lastRequest())
	history := w.lastRequest().Text()
	contains(t, history, "user: about a\ncall: delete {}\nresult: result of same\nassistant: Done.\nuser: about b\ncall: delete {}\n", "may have run")
	lacks(t, history, "stray")
	equal(t, must(w.session().Info(t.Context())).Turns, 3)
	equal(t, w.ran(), "")
	isError(t, w.session().Import(t.Context(), w.revision(), []*transcript.Turn{{}}), runtime.ErrInvalid)
}

func TestImportEndsATurnThatWaits(t *testing.T) {
	for want, given := range map[string]func(waiting string) *transcript.Turn{
		"was not run":  func(string) *transcript.Turn { return foreignTurn("later", completed) },
		"may have run": func(waiting string) *transcript.Turn { return foreignTurn(waiting, completed) },
	} {
		w := newWorld(t, scripted.New(callsThenSays("delete", "{}")), testmcp.Fixed("delete", "deleted"))
		w.config.HTTPTools[0].Approval.All = true
		id := w.send(w.session(), say("go"), transcript.Waiting).Started().TaskID
		isError(t, w.session().Import(t.Context(), w.revision(), []*transcript.Turn{given(id)}), nil)
		turn := must(w.session().Task(t.Context(), id))
		equal(t, turn.State().Final(), true)
		contains(t, transcript.Join(turn.Entries[len(turn.Entries)-2].Result.Parts), want)
		equal(t, w.ran(), "")
	}
}

package a2aserver_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

// newReleasedCluster is a cluster under kagent 1.0 or later.
func newReleasedCluster(t *testing.T) *cluster {
	t.Parallel()
	return newCluster(t, func(c *cluster) { c.opts.Kagent.RuntimeV1, c.opts.Kagent.CatchUp = true, true })
}

// ranElsewhere stores a task of kagent's own runtime, with an artifact for each part.
func (c *cluster) ranElsewhere(prompt string, state a2a.TaskState, parts ...*a2a.Part) *a2a.Task {
	task := a2a.Task{History: []*a2a.Message{text("", prompt)}, Status: a2a.TaskStatus{State: state}}
	for _, part := range parts {
		task.Artifacts = append(task.Artifacts, &a2a.Artifact{ID: a2a.NewArtifactID(), Parts: a2a.ContentParts{part}})
	}
	return c.Session.Add(task)
}

func activity(kind, name, key string, value map[string]any) *a2a.Part {
	part := a2a.NewDataPart(map[string]any{"id": "call_0", "name": name, key: value})
	part.SetMeta(a2awire.KeyPartType, kind)
	return part
}

// history wakes a new process, and returns what its model reads.
func (c *cluster) history(prompt string) string {
	c.boot()
	rig.Equal(c.t, "the state", c.say(prompt).Status.State, a2a.TaskStateCompleted)
	requests := c.model.Requests()
	return requests[len(requests)-1].Text()
}

func (c *cluster) listings() int {
	return len(slices.DeleteFunc(c.controller.Calls(), func(method string) bool { return method != "ListTasks" }))
}

func TestASessionKeepsItsConversationAcrossRuntimes(t *testing.T) {
	c := newReleasedCluster(t)
	call := activity(a2awire.PartCall, "delete", "args", map[string]any{"pod": "a"})
	held := activity(a2awire.PartResult, "delete", "response", map[string]any{"error": `error tool "delete" requires confirmation, please approve or reject`})
	thought := a2a.NewTextPart("Hmm.")
	thought.SetMeta(a2awire.KeyThought, true)
	c.ranElsewhere("one", a2a.TaskStateCompleted, thought, call, held,
		activity(a2awire.PartResult, "delete", "response", map[string]any{"output": "gone"}), a2a.NewTextPart("Deleted."))
	want := `user: one
call: delete {"pod":"a"}
result: gone
assistant: Deleted.
user: say two`
	rig.Equal(t, "from kagent's runtime", c.history("say two"), want)

	c.ranElsewhere("three", a2a.TaskStateCompleted, a2a.NewTextPart("Three."))
	want += "\nassistant: two\nuser: three\nassistant: Three.\nuser: say four"
	rig.Equal(t, "there and back", c.history("say four"), want)

	c.Session = rig.Value(c.Session.Fork())
	want += "\nassistant: four\nuser: say five"
	rig.Equal(t, "a fork", c.history("say five"), want)

	c.ranElsewhere("six", a2a.TaskStateCompleted, a2a.NewTextPart("Six."))
	c.Session = rig.Value(c.Session.Fork())
	want += "\nassistant: five\nuser: six\nassistant: Six.\nuser: say seven"
	rig.Equal(t, "a fork that is behind", c.history("say seven"), want)

	before := c.listings()
	c.history("say eight")
	c.say("say nine")
	rig.Equal(t, "listings for a wake and a warm turn", c.listings()-before, 1)
}

func TestALongConversationIsReadInPages(t *testing.T) {
	c := newReleasedCluster(t)
	var want []string
	for i := range 130 {
		reasoning := a2a.NewTextPart("Hmm.")
		if i >= 100 && i < 103 { // these overfill a message
			reasoning = a2a.NewTextPart(strings.Repeat("x", 6<<20))
		}
		reasoning.SetMeta(a2awire.KeyThought, true)
		c.ranElsewhere(fmt.Sprint(i), a2a.TaskStateCompleted, reasoning, a2a.NewTextPart("Yes."))
		want = append(want, fmt.Sprintf("user: %d\nassistant: Yes.\n", i))
	}
	rig.Equal(t, "history", c.history("say end"), strings.Join(want, "")+"user: say end")
}

func TestAMessageIsRefusedWhileTheHistoryCannotBeRead(t *testing.T) {
	c := newReleasedCluster(t)
	c.ranElsewhere("one", a2a.TaskStateCompleted, a2a.NewTextPart("One."))
	c.controller.Intercept(func(string, func() error) error { return status.Error(codes.Internal, "the database is down") })
	_, err := c.Send(c.ctx, text("", "two"))
	rig.Contains(t, fmt.Sprint(err), "reading the Session's history", "the database is down")
	c.controller.Intercept(nil)
	wantAnswer(t, c.say("two"), "You said one, two")
}

func TestATaskThatWaitedInAnotherRuntimeCanOnlyBeCanceled(t *testing.T) {
	c := newReleasedCluster(t)
	waiting := c.ranElsewhere("one", a2a.TaskStateInputRequired, activity(a2awire.PartCall, "delete", "args", map[string]any{}))
	answer := text("", "yes")
	answer.TaskID = waiting.ID
	_, err := c.Send(c.ctx, answer)
	rig.Contains(t, fmt.Sprint(err), "cancel the task")
	rig.Equal(t, "the state", rig.Value(c.Cancel(c.ctx, waiting.ID)).Status.State, a2a.TaskStateCanceled)
	rig.Contains(t, c.history("two"), "user: one\ncall: delete {}\nresult: No result")
	rig.Equal(t, "calls", len(c.tools.Calls()), 0)
}

func TestAnApprovalSurvivesAWake(t *testing.T) {
	c := newReleasedCluster(t)
	waiting := c.say("call delete {}")
	c.boot()
	wantAnswer(t, rig.Value(c.Send(c.ctx, decide(waiting, transcript.Decision{Approved: true}))), "The tool said: deleted")
}

func TestRevert(t *testing.T) {
	// crash sends a message whose tool never returns, and goes back to the snapshot from before it.
	crash := func(c *cluster, message *a2a.Message) {
		snapshot := c.copyData()
		c.lenient = true
		for _, err := range c.Stream(c.ctx, message) {
			rig.Check(err)
			break
		}
		<-c.held
		rig.Check(c.Session.AwaitCall(c.ctx))
		c.Session.Revert()
		c.actor.stop()
		c.restoreData(snapshot)
	}
	t.Run("to the turn before", func(t *testing.T) {
		c := newReleasedCluster(t)
		c.say("say one")
		crash(c, text("", "call hold {}"))
		rig.Contains(t, c.history("say two"), "assistant: one\nuser: call hold {}\n", "call: hold {}\n", "may have run")
		rig.Equal(t, "calls", len(c.tools.Calls()), 1)
	})
	t.Run("to the middle of the turn", func(t *testing.T) {
		c := newReleasedCluster(t)
		c.lenient = true
		c.abandon("call hold {}")
		snapshot := c.copyData()
		c.Session.Revert()
		c.actor.stop()
		c.restoreData(snapshot)
		rig.Contains(t, c.history("say two"), "call: hold {}\n", "may have run")
		before := len(c.controller.Refusals())
		c.say("say three")
		rig.Equal(t, "further tries to settle the task", len(c.controller.Refusals())-before, 0)
	})
	t.Run("to a wait that was since approved", func(t *testing.T) {
		c := newReleasedCluster(t)
		c.config.HTTPTools[0].Approval.Tools = []string{"hold"}
		c.boot()
		crash(c, decide(c.say("call hold {}"), transcript.Decision{Approved: true}))
		rig.Contains(t, c.history("say two"), "call: hold {}\n", "may have run")
		rig.Equal(t, "calls", len(c.tools.Calls()), 1)
	})
}

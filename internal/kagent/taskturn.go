package kagent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// turnFromTask rebuilds a turn from what kagent's UI shows of it: the request, and the root agent's text, calls and results.
func turnFromTask(task *a2a.Task) *transcript.Turn {
	at := *cmp.Or(task.Status.Timestamp, new(time.Now()))
	turn := &transcript.Turn{Entries: []*transcript.Entry{{Time: at, Started: startOf(task)}}}
	shown := shownParts(task)
	results := map[string][]*transcript.Result{} // by call id, which a provider may use twice
	for _, activity := range a2awire.ReadActivity(slices.Concat(shown...)) {
		if activity.Response != nil {
			results[activity.ID] = append(results[activity.ID], activity.Result())
		}
	}
	for _, parts := range shown {
		reply := replyOf(parts)
		if reply.Text == "" && len(reply.Calls) == 0 {
			continue
		}
		turn.Entries = append(turn.Entries, &transcript.Entry{Time: at, Reply: reply})
		// Providers want each result right after its call.
		for _, call := range reply.Calls {
			result := &transcript.Result{
				CallID: call.ID, Name: call.Name, Status: transcript.StatusInterrupted,
				Parts: transcript.Text("No result of this call was kept, and it may have run. Check its effect before you repeat it."),
			}
			if found := results[call.ID]; len(found) > 0 {
				result, results[call.ID] = found[0], found[1:]
			}
			turn.Entries = append(turn.Entries, &transcript.Entry{Time: at, Result: result})
		}
	}
	turn.Entries = append(turn.Entries, &transcript.Entry{Time: at, Ended: endOf(task)})
	return turn
}

func startOf(task *a2a.Task) *transcript.Started {
	started := &transcript.Started{TaskID: string(task.ID)}
	if i := slices.IndexFunc(task.History, func(m *a2a.Message) bool { return m.Role == a2a.MessageRoleUser }); i >= 0 {
		started.MessageID = task.History[i].ID
		started.Parts, _ = a2awire.ReadParts(task.History[i].Parts) // a part without content is handled below
	}
	if len(started.Parts) == 0 {
		started.Parts = transcript.Text("[The request was not kept.]")
	}
	return started
}

// shownParts returns the parts of each of the root agent's artifacts or, if there are none, of its closing message.
func shownParts(task *a2a.Task) (shown []a2a.ContentParts) {
	for _, artifact := range task.Artifacts {
		if artifact.Metadata[a2awire.KeyScope] == nil {
			shown = append(shown, artifact.Parts)
		}
	}
	if message := task.Status.Message; shown == nil && message != nil && task.Status.State == a2a.TaskStateCompleted {
		shown = append(shown, message.Parts)
	}
	return shown
}

func replyOf(parts a2a.ContentParts) *transcript.Reply {
	reply := &transcript.Reply{Text: a2awire.Text(parts)}
	for _, activity := range a2awire.ReadActivity(parts) {
		// ADK's own calls, such as its request for a confirmation, are not the model's.
		if activity.Response == nil && !strings.HasPrefix(activity.Name, "adk_") {
			reply.Calls = append(reply.Calls, transcript.Call{ID: activity.ID, Name: activity.Name, Arguments: string(activity.Args)})
		}
	}
	return reply
}

// endOf counts a task that waits as canceled: what would resume it is in the other runtime's database.
func endOf(task *a2a.Task) *transcript.Ended {
	switch task.Status.State {
	case a2a.TaskStateCompleted:
		return &transcript.Ended{State: transcript.Completed}
	case a2a.TaskStateCanceled, a2a.TaskStateInputRequired, a2a.TaskStateAuthRequired:
		return &transcript.Ended{State: transcript.Canceled}
	default:
		ended := &transcript.Ended{State: transcript.Failed, Reason: transcript.ReasonInterrupted}
		if message := task.Status.Message; message != nil {
			ended.Message = a2awire.Text(message.Parts)
		}
		return ended
	}
}

package kagenttest

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// A double that accepted everything would let any runtime pass.
func TestTheDoubleEnforcesTheRules(t *testing.T) {
	double, err := Start(t.TempDir(), nil)
	rig.Must(t, err)
	defer double.Close()
	session, err := double.NewSession()
	rig.Must(t, err)
	client, err := kagent.NewClient(&kagent.Controller{URL: double.URL, IdentityDir: double.IdentityDir})
	rig.Must(t, err)
	defer client.Disconnect()

	ctx := t.Context()
	task := func(id string, state a2apb.TaskState) *a2apb.Task {
		return &a2apb.Task{Id: id, ContextId: session.ContextID, Status: &a2apb.TaskStatus{State: state}}
	}
	create := func(task *a2apb.Task, dispatch string) error {
		_, err := client.CreateTask(ctx, task, dispatch)
		return err
	}
	update := func(task *a2apb.Task, version int64, event *a2apb.StreamResponse) error {
		_, err := client.UpdateTask(ctx, task, version, event, "")
		return err
	}
	want := func(what string, err error, code codes.Code) {
		t.Helper()
		if status.Code(err) != code {
			t.Errorf("%s: got %v, want %v", what, err, code)
		}
	}
	submitted, working := task("a", a2apb.TaskState_TASK_STATE_SUBMITTED), task("a", a2apb.TaskState_TASK_STATE_WORKING)
	completed, next := task("a", a2apb.TaskState_TASK_STATE_COMPLETED), task("b", a2apb.TaskState_TASK_STATE_SUBMITTED)

	want("another context", create(&a2apb.Task{Id: "a", ContextId: "other", Status: submitted.Status}, ""), codes.FailedPrecondition)
	want("a lapsed dispatch", create(submitted, uuid.NewString()), codes.FailedPrecondition)
	want("a dispatch that is no UUID", create(submitted, "x"), codes.InvalidArgument)
	created, err := client.CreateTask(ctx, submitted, "")
	rig.Must(t, err)
	want("the same creation", create(submitted, ""), codes.OK)
	want("another creation", create(working, ""), codes.AlreadyExists)
	want("a second active task", create(next, ""), codes.Aborted)
	want("a stale version", update(working, created+1, nil), codes.Aborted)
	want("a task that its event does not give", update(completed, created, &a2apb.StreamResponse{Payload: &a2apb.StreamResponse_StatusUpdate{
		StatusUpdate: &a2apb.TaskStatusUpdateEvent{TaskId: "a", ContextId: session.ContextID, Status: working.Status},
	}}), codes.Unknown)
	withHistory := func(message *a2apb.Message) *a2apb.Task {
		message.Role, message.Parts = a2apb.Role_ROLE_USER, []*a2apb.Part{{Content: &a2apb.Part_Text{Text: "hello"}}}
		return &a2apb.Task{Id: "a", ContextId: session.ContextID, Status: working.Status, History: []*a2apb.Message{message}}
	}
	want("a message with no id", update(withHistory(&a2apb.Message{}), created, nil), codes.InvalidArgument)
	want("a message of another task", update(withHistory(&a2apb.Message{MessageId: "m", TaskId: "b"}), created, nil), codes.Unknown)
	want("an append to no artifact", update(submitted, created, &a2apb.StreamResponse{Payload: &a2apb.StreamResponse_ArtifactUpdate{
		ArtifactUpdate: &a2apb.TaskArtifactUpdateEvent{TaskId: "a", ContextId: session.ContextID, Append: true, Artifact: &a2apb.Artifact{
			ArtifactId: "x", Parts: withHistory(&a2apb.Message{}).History[0].Parts,
		}},
	}}), codes.Unknown)
	want("settling what is no boundary", client.SettleTask(ctx, "a", created), codes.Aborted)
	boundary, err := client.UpdateTask(ctx, completed, created, nil, "")
	rig.Must(t, err)
	if session.Last().Status.State.Terminal() {
		t.Error("the boundary shows before it is settled")
	}
	want("a task before the last is settled", create(next, ""), codes.FailedPrecondition)
	rig.Must(t, client.SettleTask(ctx, "a", boundary))
	want("an update of a terminal task", update(working, boundary, nil), codes.FailedPrecondition)
	want("the next task", create(next, ""), codes.OK)

	_, err = double.NewSession()
	rig.Must(t, err)
	_, err = client.GetTask(ctx, "a")
	want("a read as another Session's actor", err, codes.NotFound)
}

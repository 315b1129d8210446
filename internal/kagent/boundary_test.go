package kagent

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"slices"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// A scriptedStore holds one task, and fails its first updates with the given codes.
type scriptedStore struct {
	taskStore
	stored           *controllerpb.StoredTask
	failures         []codes.Code
	failuresLand     bool
	updates, settles int
}

func (s *scriptedStore) GetTask(context.Context, string) (*controllerpb.StoredTask, error) {
	return s.stored, nil
}

func (s *scriptedStore) UpdateTask(_ context.Context, task *a2apb.Task, version int64, _ *a2apb.StreamResponse, _ string) (int64, error) {
	var err error
	if s.updates < len(s.failures) {
		err = status.Error(s.failures[s.updates], "scripted")
	}
	s.updates++
	if err == nil || s.failuresLand {
		s.stored = &controllerpb.StoredTask{Task: task, Version: version + 1}
	}
	return version + 1, err
}

func (s *scriptedStore) SettleTask(context.Context, string, int64) error {
	s.settles++
	return nil
}

func TestSaveBoundary(t *testing.T) {
	const working, waiting, completed, failed = a2a.TaskStateWorking, a2a.TaskStateInputRequired, a2a.TaskStateCompleted, a2a.TaskStateFailed
	repeat := func(code codes.Code, n int) []codes.Code { return slices.Repeat([]codes.Code{code}, n) }
	for name, c := range map[string]struct {
		before, after               a2a.TaskState
		failures                    []codes.Code
		failuresLand                bool
		updates, settles, artifacts int
		err                         codes.Code
	}{
		"saved at once":                     {before: working, after: completed, updates: 1, artifacts: 2},
		"a lost reply is not saved twice":   {before: working, after: completed, failures: repeat(codes.Unavailable, 1), failuresLand: true, updates: 1, artifacts: 2},
		"an outage is waited out":           {before: working, after: completed, failures: repeat(codes.Unavailable, 20), updates: 21, artifacts: 2},
		"a few faults are retried":          {before: working, after: completed, failures: repeat(codes.Internal, maxFaults), updates: maxFaults + 1, artifacts: 2},
		"many faults fail the task":         {before: working, after: failed, failures: repeat(codes.Internal, maxFaults+1), updates: maxFaults + 2, artifacts: 1},
		"a refusal keeps stored artifacts":  {before: working, after: failed, failures: repeat(codes.InvalidArgument, 1), updates: 2, artifacts: 1},
		"a second refusal drops them":       {before: working, after: failed, failures: repeat(codes.InvalidArgument, 2), updates: 3},
		"an unsettled wait is settled":      {before: waiting, after: completed, failures: repeat(codes.FailedPrecondition, 1), updates: 2, settles: 1, artifacts: 2},
		"a finished task stays as it is":    {before: a2a.TaskStateCanceled, after: a2a.TaskStateCanceled, failures: repeat(codes.Aborted, 1), updates: 1, artifacts: 1},
		"a deleted task is not tried again": {before: working, failures: repeat(codes.NotFound, 1), updates: 1, err: codes.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				artifacts := []*a2a.Artifact{{ID: "call"}, {ID: "answer"}}
				before, err := pbconv.ToProtoTask(&a2a.Task{ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: c.before}, Artifacts: artifacts[:1]})
				rig.Must(t, err)
				store := &scriptedStore{stored: &controllerpb.StoredTask{Task: before, Version: 1}, failures: c.failures, failuresLand: c.failuresLand}
				r := &record{store: store, id: "t", version: 1}
				got, err := r.saveBoundary(t.Context(), &a2a.Task{ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: completed}, Artifacts: artifacts})
				if status.Code(err) != c.err || store.updates != c.updates || store.settles != c.settles {
					t.Fatalf("%d updates and %d settles, then %v", store.updates, store.settles, err)
				}
				if err != nil {
					return
				}
				stored, err := r.read(t.Context())
				rig.Must(t, err)
				if got.Status.State != c.after || stored.Status.State != c.after || len(stored.Artifacts) != c.artifacts {
					t.Errorf("returned %s, and stored %s with %d artifacts", got.Status.State, stored.Status.State, len(stored.Artifacts))
				}
				if c.after == failed && !strings.Contains(stored.Status.Message.Parts[0].Text(), "could not be saved") {
					t.Errorf("the failure says %q", stored.Status.Message.Parts[0].Text())
				}
			})
		})
	}
}

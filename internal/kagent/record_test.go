package kagent

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestATaskTooLargeForTheControllerKeepsItsLatestArtifacts(t *testing.T) {
	t.Parallel()
	double, err := kagenttest.Start(t.TempDir(), nil)
	rig.Must(t, err)
	defer double.Close()
	session, err := double.NewSession()
	rig.Must(t, err)
	client, err := NewClient(&Controller{URL: double.URL, IdentityDir: double.IdentityDir})
	rig.Must(t, err)
	defer client.Disconnect()

	task := &a2a.Task{ID: "t", ContextID: session.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}
	for _, size := range []int{MaxMessage - 100, 100, 10} {
		task.Artifacts = append(task.Artifacts, &a2a.Artifact{ID: a2a.NewArtifactID(), Parts: a2a.ContentParts{a2a.NewRawPart(make([]byte, size))}})
	}
	rig.Must(t, (&record{store: client, id: task.ID}).save(t.Context(), task, nil))
	if kept := session.Last().Artifacts; len(kept) != 2 || kept[1].ID != task.Artifacts[2].ID {
		t.Errorf("%d artifacts were kept", len(kept))
	}
}

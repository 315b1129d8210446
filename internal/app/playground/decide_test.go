package playground_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestADecisionIsNotStoredInAnotherUsersName(t *testing.T) {
	rt, rev := scriptedRuntime(t, t.TempDir(), func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Call("ask_user", `{"questions":[{"question":"Which?"}]}`), nil
	})
	c, _ := serve(t, rt, rev, "")
	for user, want := range map[string]string{"ada": "the operator", "": "the requester"} {
		session := rt.Session(runtime.Ref{Agent: rev.ID(), ID: "of-" + user, User: user})
		waiting := rig.Value(runtime.Collect(session.Turn(t.Context(), rev, runtime.Input{Parts: transcript.Text("go")})))
		asked := len(waiting.Entries) - 1
		c.expect(http.StatusOK, fmt.Sprintf("send?agent=%s&id=of-%s&user=%[2]s", rev.ID(), user), fmt.Sprintf(
			`{"seen":%d,"decisions":[{"id":%q,"answers":[["this"]]}]}`, waiting.Entries[asked].Index, waiting.Asked().Requests[0].ID))
		turn := rig.Value(session.UpTo(t.Context(), runtime.Latest))
		rig.Equal(t, "who decided", turn.Entries[asked+1].Decided.Who(), want)
	}
}

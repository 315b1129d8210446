package host_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestATurnWaitsForAKeyThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	opts, _, keyFile := keyed(t)
	var h *host.Host
	asked := scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if results := r.Results(); len(results) > 0 {
			return scripted.Say(transcript.Join(results[0].Parts)), h.Agent(helper).Halted()
		}
		write(t, keyFile, "")
		rig.Eventually(t, "the gap is seen", func() bool { return len(h.Failures()) == 1 })
		filling := time.AfterFunc(time.Second, func() { write(t, keyFile, "a-new-key") })
		t.Cleanup(func() { filling.Stop() })
		return scripted.Call("wipe", "{}"), nil
	})
	opts.Models = func(*revision.Model) (model.Model, error) { return asked, nil }
	h = serve(t, opts)
	rig.Equal(t, "the answer", ask(t, h, "s").Answer(), "wiped")
}

func TestAHookIsRetriedOnAReplicaThatStartedWithoutItsKey(t *testing.T) {
	t.Parallel()
	opts, _, keyFile := keyed(t)
	rig.Must(t, os.Remove(keyFile))
	opts.AllowBroken, opts.Serving.TokensFile = true, filepath.Join(t.TempDir(), "tokens.yaml")
	const bobsToken = "the-token-of-bob-1"
	write(t, opts.Serving.TokensFile, annsEntry+"\n- {user: bob, token: "+bobsToken+", agents: [team-b/*]}")
	h := serve(t, opts)
	for _, c := range []struct {
		agent, token string
		want         int
	}{{helper, annsToken, http.StatusServiceUnavailable}, {helper, bobsToken, http.StatusNotFound}, {"kagent/absent", annsToken, http.StatusNotFound}} {
		status, _ := post(t, h, "/hooks/"+c.agent, c.token, "", "firing")
		rig.Equal(t, c.agent+" with "+c.token, status, c.want)
	}
}

func TestAKeyThatHasChangedIsNotSaidToBeGone(t *testing.T) {
	t.Parallel()
	opts, _, keyFile := keyed(t)
	h := serve(t, opts)
	rig.Must(t, os.Remove(opts.Manifests[0]))
	rig.Eventually(t, "the removal is seen", func() bool { return len(h.Failures()) == 1 })
	write(t, keyFile+".new", "a-new-key")
	rig.Must(t, os.Rename(keyFile+".new", keyFile))
	rig.Eventually(t, "the agent stops", func() bool { return h.Agent(helper).Halted() != nil })
	rig.ErrorContains(t, h.Agent(helper).Halted(), "has changed")
}

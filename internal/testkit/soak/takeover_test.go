//go:build linux

package soak

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// elsewhere returns a launch that shares only the store with the others, so that only silence tells of its death.
func (l launch) elsewhere(t *testing.T) launch {
	l.env = append(slices.Clip(l.env), "XDG_STATE_HOME="+t.TempDir())
	return l
}

// awaitFetches waits, with no request to any server, for turns to go on to their next call. It returns how long that took.
func (p *puppet) awaitFetches(t *testing.T, count int64, since time.Time) time.Duration {
	t.Helper()
	rig.Eventually(t, "the turn goes on", func() bool { return p.fetches.Load() >= count })
	return time.Since(since).Round(time.Millisecond)
}

func TestARestartedProcessGoesOnUnasked(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) store{"directory": directory, "s3": bucket} {
		t.Run(name, func(t *testing.T) {
			agent := newPuppet(t, open(t))
			p := agent.start(t)
			task := dial(t, p.url).begin(message("s", "call hold 0 then fetch 1"))
			agent.awaitHolds(t, 1)
			killed := time.Now()
			p.kill()
			p = agent.start(t)
			t.Logf("from the kill to the next call: %s", agent.awaitFetches(t, 1, killed))
			wantState(t, rig.Value(dial(t, p.url).settled(task.ID)), a2a.TaskStateCompleted)
			rig.Equal(t, "runs of the call that was cut", agent.holds.Load(), 1)
		})
	}
}

func TestATurnThatWasBegunOverMCPGoesOn(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			agent := newPuppet(t, directory(t), "BRIDLE_DRAIN_TIMEOUT=1ms")
			ask := func(p *process, text string) (*mcp.CallToolResult, error) {
				transport := &mcp.StreamableClientTransport{Endpoint: p.url + "/mcp", MaxRetries: -1}
				session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
				if err != nil {
					return nil, err
				}
				defer session.Close()
				return session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask_agent", Arguments: map[string]string{"agent": "agent", "message": text, "context_id": "s"}})
			}
			first := agent.start(t)
			asked := inBackground(t, func() { _, _ = ask(first, "call hold 0 then fetch 1") }) // the connection may break
			agent.awaitHolds(t, 1)
			first.end(signal)
			<-asked
			second := agent.start(t)
			agent.awaitFetches(t, 1, time.Now())
			rig.Contains(t, string(rig.Value(json.Marshal(rig.Value(ask(second, ""))))), "message 1 has", `"state":"completed"`)
			rig.Equal(t, "runs of the call that was cut", agent.holds.Load(), 1)
		})
	}
}

func TestAnotherHostGoesOnAfterAHandover(t *testing.T) {
	t.Parallel()
	agent := newPuppet(t, bucket(t))
	leaving, staying := agent.elsewhere(t).start(t), agent.elsewhere(t).start(t)
	task := dial(t, leaving.url).begin(message("s", "call hold 0 then fetch 1"))
	agent.awaitHolds(t, 1)
	rig.Must(t, leaving.Signal(syscall.SIGTERM))
	rig.Eventually(t, "the server drains", func() bool {
		response, err := http.Get(leaving.url + "/readyz")
		return err != nil || response.Body.Close() == nil && response.StatusCode != http.StatusOK
	})
	released := time.Now()
	agent.release()
	leaving.ended = true
	leaving.Wait()
	t.Logf("from the handover to the next call: %s", agent.awaitFetches(t, 1, released))
	rig.Contains(t, leaving.Log(), "working")
	wantState(t, rig.Value(dial(t, staying.url).settled(task.ID)), a2a.TaskStateCompleted)
	rig.Equal(t, "calls", agent.holds.Load()+agent.fetches.Load(), 2)
}

func TestReplicasOnOtherHosts(t *testing.T) {
	onlyFull(t)
	t.Parallel()
	agent := newPuppet(t, bucket(t))
	replicas, tasks := map[string]*process{}, map[string]a2a.TaskID{}
	for _, host := range []string{"slow", "killed", "frozen"} {
		replicas[host] = agent.elsewhere(t).start(t)
		tasks[host] = dial(t, replicas[host].url).begin(message(host, "call hold 0 then fetch 1")).ID
		agent.awaitHolds(t, len(tasks))
	}
	killed := time.Now()
	replicas["killed"].kill()
	rig.Must(t, replicas["frozen"].Signal(syscall.SIGSTOP))
	t.Logf("from the kill to the next call: %s", agent.awaitFetches(t, 2, killed))
	other := dial(t, replicas["slow"].url)
	other.want(tasks["slow"], a2a.TaskStateWorking)

	rig.Must(t, replicas["frozen"].Signal(syscall.SIGCONT))
	agent.release()
	dial(t, replicas["frozen"].url).say("frozen", "Hello", a2a.TaskStateCompleted)
	for _, id := range tasks {
		wantState(t, rig.Value(other.settled(id)), a2a.TaskStateCompleted)
	}
	rig.Equal(t, "first calls", agent.holds.Load(), 3)
	rig.Equal(t, "second calls", agent.fetches.Load(), 3)
}

// TestRollingRestart replaces each of three replicas under slow turns, whose clients each send one message.
func TestRollingRestart(t *testing.T) {
	t.Parallel()
	const naps = 7
	turns := size(6, 200)
	// A drain ends with its last call, and on a busy machine a nap can outlast the default.
	agent, front := newPuppet(t, bucket(t), "BRIDLE_DRAIN_TIMEOUT=1m"), newBalancer(t)
	var replicas []*process
	for range 3 {
		replicas = append(replicas, front.add(agent.elsewhere(t).start(t)))
	}
	var sending sync.WaitGroup
	var acknowledged, unknown atomic.Int64
	client := a2aclient.New(front.url, nil)
	for i := range turns {
		sending.Go(func() {
			first := sync.OnceFunc(func() { acknowledged.Add(1) })
			defer first() // a message that is refused is not waited for
			task, err := client.Send(t.Context(), message(fmt.Sprint("s", i), "call nap 0"+strings.Repeat(" then nap 0", naps-1)), func(a2a.Event) { first() })
			if err != nil || task.Status.State != a2a.TaskStateCompleted {
				t.Errorf("turn %d did not complete: %+v, %v", i, task, err)
			} else if strings.Contains(string(rig.Value(json.Marshal(task))), "unknown") {
				unknown.Add(1)
			}
		})
	}
	rig.Eventually(t, "all turns have begun", func() bool { return acknowledged.Load() == int64(turns) })
	handovers := 0
	for _, old := range replicas {
		front.add(agent.elsewhere(t).start(t))
		front.remove(old)
		_, log := old.end(syscall.SIGTERM)
		handovers += strings.Count(log, "working")
	}
	sending.Wait()
	t.Logf("%d turns, %d handovers", turns, handovers)
	rig.Equal(t, "turns with a call of unknown outcome", unknown.Load(), 0)
	rig.Equal(t, "calls", agent.naps.Load(), int64(turns*naps))
	rig.Equal(t, "some turn was handed over", handovers > 0, true)
}

func TestRunFinishesATurnThatWasCut(t *testing.T) {
	t.Parallel()
	agent := newPuppet(t, directory(t))
	p := agent.start(t)
	dial(t, p.url).begin(message("s", "call hold 0 then fetch 1"))
	agent.awaitHolds(t, 1)
	bridle := func(args ...string) string {
		cmd := exec.Command(binary(t), append(args, "--store", agent.store.location)...)
		cmd.Env = []string{"HOME=" + agent.manifests}
		out, _ := cmd.CombinedOutput() // the output tells
		return string(out)
	}
	rig.Contains(t, bridle("session", "list"), "working")
	p.kill()
	rig.Contains(t, bridle("session", "list"), "interrupted")
	finish := []string{"run", "-f", agent.manifests, "--session", "s", "--finish"}
	rig.Contains(t, bridle(finish...), "outcome is unknown", "message 1 has")
	rig.Contains(t, bridle(finish...), "no interrupted turn")
	rig.Equal(t, "calls", agent.holds.Load()+agent.fetches.Load(), 2)
}

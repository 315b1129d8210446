package host_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const (
	annsToken     = "the-token-of-ann-1"
	operatorToken = "the-operators-token-1"
	annsEntry     = "- {user: ann, token: " + annsToken + ", roles: [proxy]}"
)

// withUsers returns options whose agent calls a tool that needs approval, and whose tokens file has ann.
func withUsers(t *testing.T) *host.Options {
	opts, text := withTool(t, "wiped")
	write(t, opts.Manifests[0], strings.Replace(text, "kind: RemoteMCPServer}", "kind: RemoteMCPServer, requireApproval: [wipe]}", 1))
	opts.Serving.Token, opts.Serving.TokensFile = operatorToken, filepath.Join(t.TempDir(), "tokens.yaml")
	write(t, opts.Serving.TokensFile, annsEntry)
	return opts
}

// post returns the status and the JSON of the answer. The user may be empty.
func post(t *testing.T, h *host.Host, path, token, user, body string) (int, gjson.Result) {
	request := rig.Value(http.NewRequestWithContext(t.Context(), http.MethodPost, h.URL()+path, strings.NewReader(body)))
	request.Close = true // another test's host empties the pool of connections when it closes
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("X-User-Id", user)
	response := rig.Value(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response.StatusCode, gjson.ParseBytes(rig.Value(io.ReadAll(response.Body)))
}

// alert posts to one incident's session with ann's token, and returns the task.
func alert(t *testing.T, h *host.Host, user, text string) string {
	status, task := post(t, h, "/hooks/"+helper, annsToken, user, fmt.Sprintf(`{"groupKey": "incident", "text": %q}`, text))
	rig.Equal(t, task.Raw, status, http.StatusAccepted)
	return task.Get("id").Str
}

// awaitRest returns a task's turn once it has ended or waits.
func awaitRest(t *testing.T, h *host.Host, task string) (turn *transcript.Turn) {
	t.Helper()
	rig.Eventually(t, "the task rests", func() bool {
		_, turn, _ = h.FindTask(t.Context(), task)
		return turn != nil && turn.State() != transcript.Working
	})
	return turn
}

// setTokens replaces the tokens file, and returns once the host has read it.
func setTokens(t *testing.T, h *host.Host, path, entries string) {
	probe := fmt.Sprint("a-token-to-probe-with-", time.Now().UnixNano())
	write(t, path+".new", entries+"\n- {user: probe, token: "+probe+"}")
	rig.Must(t, os.Rename(path+".new", path))
	rig.Eventually(t, "the tokens are read", func() bool {
		status, _ := post(t, h, "/", probe, "", "{}")
		return status != http.StatusUnauthorized
	})
}

func approveAsAnother(t *testing.T, h *host.Host, task string) {
	ref, turn, err := h.FindTask(t.Context(), task)
	rig.Must(t, err)
	rig.Must(t, h.Session(ref).Decide(t.Context(), h.Agent(helper), task, "bob", []transcript.Decision{{ID: turn.Asked().Requests[0].ID, Approved: true}}))
}

const annIsRevoked = `the user "ann" may no longer use`

func TestARevokedUsersWaitingCallAndHeldPostsDoNotRun(t *testing.T) {
	for name, c := range map[string]struct {
		actsFor, entries string
		revoked          bool
	}{
		"removed":            {"", "", true},
		"narrowed":           {"", "- {user: ann, token: " + annsToken + ", agents: [team-b/*]}", true},
		"no longer a proxy":  {"cy", "- {user: ann, token: " + annsToken + "}", true},
		"a rotated token":    {"", "- {user: ann, token: the-token-of-ann-2}", false},
		"an unlisted client": {"cy", annsEntry, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := withUsers(t)
			h := serve(t, opts)
			first := alert(t, h, c.actsFor, "firing")
			awaitRest(t, h, first)
			held := alert(t, h, c.actsFor, "still firing")
			setTokens(t, h, opts.Serving.TokensFile, c.entries)
			approveAsAnother(t, h, first)
			if !c.revoked {
				rig.Equal(t, "the approved call", awaitRest(t, h, first).Answer(), "wiped")
				rig.Equal(t, "the held post", awaitRest(t, h, held).State(), transcript.Waiting)
				return
			}
			for _, task := range []string{first, held} {
				turn := awaitRest(t, h, task)
				if turn.State() != transcript.Failed {
					t.Fatalf("the turn is %s", turn.State())
				}
				rig.Contains(t, turn.Ended().Message, annIsRevoked)
			}
			rig.Equal(t, "entries of the held post", len(awaitRest(t, h, held).Entries), 2)
			for _, entry := range awaitRest(t, h, first).Entries {
				if entry.Result != nil {
					rig.Equal(t, "the approved call", entry.Result.Status, transcript.StatusCanceled)
				}
			}
		})
	}
}

func TestARevokedUsersTurnGoesNoFurther(t *testing.T) {
	for _, name := range []string{"in its process", "after a restart"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, asked, revoked := withUsers(t), make(chan struct{}, 2), make(chan struct{})
			opts.Store, opts.Serving.DrainTimeout = snapshot.Dir(t.TempDir()), time.Nanosecond
			opts.Models = func(*revision.Model) (model.Model, error) {
				return scripted.New(func(ctx context.Context, _ *scripted.Request) (*transcript.Reply, error) {
					asked <- struct{}{}
					select {
					case <-revoked:
						return scripted.Call("wipe", "{}"), nil
					case <-ctx.Done():
						return nil, ctx.Err()
					}
				}), nil
			}
			h := start(t, opts)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			served := make(chan error, 1)
			go func() { served <- h.Serve(ctx) }()
			task := alert(t, h, "", "firing")
			<-asked
			setTokens(t, h, opts.Serving.TokensFile, "")
			if name == "after a restart" {
				stop()
				rig.Must(t, <-served)
				h = serve(t, opts)
			}
			close(revoked)
			turn := awaitRest(t, h, task)
			if turn.State() != transcript.Failed {
				t.Fatalf("the turn is %s", turn.State())
			}
			rig.Contains(t, turn.Ended().Message, annIsRevoked)
			rig.Equal(t, "later requests to the model", len(asked), 0)
		})
	}
}

func TestARevokedUserIsNotNotified(t *testing.T) {
	t.Parallel()
	var toAnn, toOperator atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		map[string]*atomic.Int64{"/a": &toAnn, "/b": &toOperator}[r.URL.Path].Add(1)
	}))
	t.Cleanup(receiver.Close)
	opts := withUsers(t)
	opts.Serving.Push.Allow, opts.Serving.Push.Key = []string{receiver.URL}, "0123456789abcdef"
	h := serve(t, opts)
	task := alert(t, h, "", "firing")
	awaitRest(t, h, task)
	for id, token := range map[string]string{"a": annsToken, "b": operatorToken} { // they are sent in the order of their ids
		_, answer := post(t, h, "/", token, "ann", fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tasks/pushNotificationConfig/set",
			"params": {"taskId": %q, "pushNotificationConfig": {"id": %q, "url": %q}}}`, task, id, receiver.URL+"/"+id))
		rig.Equal(t, "the error", answer.Get("error").Raw, "")
	}
	rig.Eventually(t, "both are told of the wait", func() bool { return toAnn.Load() == 1 && toOperator.Load() == 1 })
	setTokens(t, h, opts.Serving.TokensFile, "")
	approveAsAnother(t, h, task)
	rig.Eventually(t, "the operator is told of the end", func() bool { return toOperator.Load() == 2 })
	rig.Equal(t, "notifications to ann", toAnn.Load(), 1)
}

func TestAReplicaThatIsBehindLosesNoTurnOfANewUser(t *testing.T) {
	t.Parallel()
	opts := withUsers(t)
	lagging := *opts
	lagging.Serving.TokensFile = filepath.Join(t.TempDir(), "tokens.yaml")
	write(t, lagging.Serving.TokensFile, "- {user: ann, token: "+annsToken+", agents: [team-b/*]}")
	behind, h := serve(t, &lagging), start(t, opts)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() { served <- h.Serve(ctx) }()
	task := alert(t, h, "", "firing")
	awaitRest(t, h, task)
	stop()
	rig.Must(t, <-served)

	approveAsAnother(t, behind, task)
	rig.Eventually(t, "it is taken on", func() bool {
		_, turn, _ := behind.FindTask(t.Context(), task)
		return turn.TakenOn().Resumed() != nil
	})
	setTokens(t, behind, lagging.Serving.TokensFile, annsEntry)
	rig.Equal(t, "the approved call", awaitRest(t, behind, task).Answer(), "wiped")
}

package frontdoor

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A heldDoor is a door to an agent whose model answers once released.
type heldDoor struct {
	http.Handler
	session *runtime.Session
	release chan struct{}
}

func newHeldDoor(t *testing.T) *heldDoor {
	d := &heldDoor{release: make(chan struct{})}
	held := scripted.New(func(ctx context.Context, _ *scripted.Request) (*transcript.Reply, error) {
		select {
		case <-d.release:
			return scripted.Say("done"), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	rt := runtime.New(snapshot.Dir(t.TempDir()), &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return held, nil }})
	t.Cleanup(func() { rt.Close() })
	rev, err := revision.New("", "held", &revision.Agent{Model: &revision.Model{Type: revision.OpenAI, Model: "m"}}, nil)
	rig.Must(t, err)
	door := &Door{Backend: Local{Runtime: rt, Revisions: func() []*revision.Revision { return []*revision.Revision{rev} }}}
	d.Handler, d.session = a2aserver.Guard{AnyHost: true}.Wrap(door.Handler()), rt.Session(runtime.Ref{Agent: rev.ID(), ID: "s"})
	return d
}

// post speaks protocol version 2025-06-18.
func (d *heldDoor) post(ctx context.Context, session, members string) (http.Header, string) {
	request := httptest.NewRequestWithContext(ctx, "POST", "/", strings.NewReader(`{"jsonrpc":"2.0",`+members+`}`))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, headerVersion: {"2025-06-18"}, headerSession: {session},
	}
	response := httptest.NewRecorder()
	d.ServeHTTP(response, request)
	body, _ := io.ReadAll(response.Body)
	return response.Header(), string(body)
}

const askHeld = `"id":2,"method":"tools/call","params":{"name":"ask_agent","_meta":{"progressToken":1},"arguments":{"agent":"held","message":"go","context_id":"s"}}`

func TestOnlyItsOwnClientsNotificationCancelsACall(t *testing.T) {
	for canceler, want := range map[string]transcript.State{"another client": transcript.Completed, "the caller": transcript.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			d := newHeldDoor(t)
			sessions := map[string]string{}
			for _, client := range []string{"another client", "the caller"} {
				header, _ := d.post(t.Context(), "", `"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}`)
				sessions[client] = header.Get(headerSession)
			}
			connection, drop := context.WithCancel(t.Context())
			go d.post(connection, sessions["the caller"], askHeld)
			synctest.Wait()
			drop()
			synctest.Wait()
			d.post(t.Context(), sessions[canceler], `"method":"notifications/cancelled","params":{"requestId":2}`)
			synctest.Wait()
			close(d.release)
			synctest.Wait()
			turn, err := d.session.UpTo(t.Context(), runtime.Latest)
			rig.Must(t, err)
			if turn.State() != want {
				t.Errorf("after a dropped connection and a notification from %s the turn is %s, want %s", canceler, turn.State(), want)
			}
		})
	}
}

func TestAWaitingCallEndsWithItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newHeldDoor(t)
		go d.post(t.Context(), "", askHeld)
		synctest.Wait()
		connection, drop := context.WithCancel(t.Context())
		go d.post(connection, "", strings.Replace(askHeld, `"go"`, `"too late"`, 1))
		synctest.Wait()
		drop()
		synctest.Wait()
		close(d.release)
		synctest.Wait()
		turn, err := d.session.UpTo(t.Context(), runtime.Latest)
		rig.Must(t, err)
		if last := transcript.Join(turn.Started().Parts); last != "go" || turn.State() != transcript.Completed {
			t.Errorf("the last turn is %q, and %s", last, turn.State())
		}
	})
}

func TestUndeclaredCapabilitiesHaveNoMethods(t *testing.T) {
	d := newHeldDoor(t)
	for _, method := range []string{"prompts/list", "resources/list", "resources/templates/list", "logging/setLevel"} {
		if _, body := d.post(t.Context(), "", `"id":1,"method":"`+method+`","params":{"level":"info"}`); !strings.Contains(body, "-32601") {
			t.Errorf("%s gives %s", method, body)
		}
	}
}

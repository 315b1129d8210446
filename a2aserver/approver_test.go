package a2aserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

// team admits each user by a token that is their name. Bob and Eve are approvers, but Eve is of another team.
var team = a2aserver.Options{Guard: a2aserver.Guard{Users: func(_ context.Context, token string) (a2aserver.Grant, error) {
	id, known := map[string]a2aserver.Identity{
		"ada": {Agents: []string{"team/*"}, Roles: []string{access.Approver}},
		"bob": {Agents: []string{"team/*"}, Roles: []string{access.Approver}},
		"cid": {Agents: []string{"team/*"}},
		"eve": {Agents: []string{"other/*"}, Roles: []string{access.Approver}},
	}[token]
	if !known {
		return a2aserver.Grant{}, errors.New("unknown token")
	}
	id.User = token
	return a2aserver.Grant{Identity: id}, nil
}}}

// user returns a client of the only agent. Its card is read as Ada, so that strangers can try it too.
func (s *server) user(dialect, name string) client {
	return s.dial(dialect, "/api/a2a/team/my-agent", agentcard.WithRequestHeader("Authorization", "Bearer ada")).with("authorization", "Bearer "+name)
}

var approval = transcript.Decision{Approved: true}

func wantOutline(t *testing.T, task *a2a.Task, state a2a.TaskState) {
	t.Helper()
	rig.Equal(t, "state", task.Status.State, state)
	rig.Equal(t, "requester", task.Metadata[a2awire.KeyRequester], any("ada"))
	if text := string(rig.Value(json.Marshal(task))); len(task.History)+len(task.Artifacts) > 0 || strings.Contains(text, "Let me see") {
		t.Errorf("an approver sees the session: %s", text)
	}
}

func TestAnApproverDecidesAndSeesOnlyTheCall(t *testing.T) {
	t.Parallel()
	for dialect := range dialects {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.config.ApprovalRules.SeparateApprover = true
			w.config.HTTPTools[0].AllowedHeaders = []string{"x-user-id", "x-team"}
			s := w.serve(team)
			ada, bob := s.user(dialect, "ada"), s.user(dialect, "bob").with("x-team", "bobs")
			waiting := rig.Value(ada.send(text("s", `call delete {"pod":"web-1"}`)))
			_, err := ada.send(decide(waiting, approval))
			rig.ErrorContains(t, err, "must not be the requester")

			seen := rig.Value(bob.get(waiting.ID))
			wantOutline(t, seen, a2a.TaskStateInputRequired)
			rig.Contains(t, a2awire.Text(seen.Status.Message.Parts), "delete", "web-1")

			decision := decide(seen, approval)
			decision.Parts = append(decision.Parts, a2a.NewTextPart("Bob's words"))
			wantOutline(t, fold(bob.stream(decision), nil), a2a.TaskStateCompleted)
			wantOutline(t, rig.Value(bob.send(decision)), a2a.TaskStateCompleted)
			wantOutline(t, rig.Value(bob.get(waiting.ID)), a2a.TaskStateCompleted)

			done := rig.Value(ada.get(waiting.ID))
			wantAnswer(t, done, "The tool said: deleted")
			rig.Equal(t, "Bob's words are in the task", strings.Contains(string(rig.Value(json.Marshal(done))), "Bob's words"), false)
			rig.Contains(t, string(rig.Value(json.Marshal(done.History))), `"bridle/decidedBy":"bob"`)
			calls := w.tools.Calls()
			rig.Equal(t, "calls", len(calls), 1)
			rig.Equal(t, "the tool's user", calls[0].Header.Get("x-user-id"), "ada")
			rig.Equal(t, "Bob's header", calls[0].Header.Get("x-team"), "")
		})
	}
}

func TestAnApproverReachesNothingElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(team)
	ada, bob := s.user("JSON-RPC", "ada"), s.user("JSON-RPC", "bob")
	ended := rig.Value(ada.send(text("ended", "say secret")))
	question := rig.Value(ada.send(text("asks", `call ask_user {"questions":[{"question":"Which?"}]}`)))
	waiting := rig.Value(ada.send(text("waits", `call delete {}`)))

	for _, task := range []*a2a.Task{ended, question} {
		_, err := bob.get(task.ID)
		rig.ErrorIs(t, err, a2a.ErrTaskNotFound)
	}
	_, err := bob.send(decide(question, transcript.Decision{Answers: [][]string{{"mine"}}}))
	rig.ErrorIs(t, err, a2a.ErrTaskNotFound)
	for task, want := range map[*a2a.Task]error{question: a2a.ErrTaskNotFound, waiting: a2a.ErrInvalidParams} {
		words := text(task.ContextID, "mine")
		words.TaskID = task.ID
		_, err = bob.send(words)
		rig.ErrorIs(t, err, want)
	}
	_, err = bob.send(text("ended", "hello"))
	rig.ErrorIs(t, err, a2a.ErrTaskNotFound)
	_, err = bob.cancel(waiting.ID)
	rig.ErrorIs(t, err, a2a.ErrTaskNotFound)
	rig.ErrorIs(t, firstError(bob.subscribe(waiting.ID)), a2a.ErrTaskNotFound)

	for name, stranger := range map[string]client{"no role": s.user("JSON-RPC", "cid").as("bob"), "another team": s.user("JSON-RPC", "eve")} {
		_, seeing := stranger.get(waiting.ID)
		_, deciding := stranger.send(decide(waiting, approval))
		if seeing == nil || deciding == nil {
			t.Errorf("%s: seeing gives %v, and deciding %v", name, seeing, deciding)
		}
	}
	rig.Equal(t, "calls", len(w.tools.Calls()), 0)
}

func TestAnApprovedTurnForwardsOnlyItsRequestersHeaders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config.HTTPTools[0].AllowedHeaders = []string{"x-key"}
	s := w.serve(team)
	ada, bob := s.user("JSON-RPC", "ada").with("x-key", "adas"), s.user("JSON-RPC", "bob").with("x-key", "bobs")
	waiting := rig.Value(ada.send(text("s", `call delete {}`)))
	decided := rig.Value(bob.send(decide(waiting, approval)))
	wantOutline(t, decided, a2a.TaskStateWorking)
	rig.Contains(t, a2awire.Text(decided.Status.Message.Parts), "once they ask")
	wantOutline(t, rig.Value(bob.get(waiting.ID)), a2a.TaskStateWorking)

	wantAnswer(t, fold(ada.subscribe(waiting.ID), nil), "The tool said: deleted")
	rig.Equal(t, "the forwarded key", w.tools.Calls()[0].Header.Get("x-key"), "adas")
}

func TestAServerExpiresAWaitUnasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config.ApprovalRules.Timeout = 0.01
	first := w.serve(team)
	waiting := rig.Value(first.user("JSON-RPC", "ada").send(text("s", `call delete {}`)))
	first.stop()

	s := w.serve(team)
	rig.Eventually(t, "the model hears of the expiry", func() bool { return len(w.model.Requests()) > 1 })
	_, err := s.user("JSON-RPC", "bob").send(decide(waiting, approval))
	rig.ErrorContains(t, err, "expired")
	rig.Contains(t, w.model.Requests()[1].Text(), "nobody approved it in time")
	rig.Equal(t, "calls", len(w.tools.Calls()), 0)
}

func TestAnApproverListsWhatWaitsForApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config.ApprovalRules.Timeout = 3600
	s := w.serve(team)
	ada, bob := s.user("JSON-RPC", "ada"), s.user("JSON-RPC", "bob")
	for session, message := range map[string]string{
		"ended": "say secret", "asks": `call ask_user {"questions":[{"question":"Which?"}]}`, "one": "call delete {}", "two": "call delete {}",
	} {
		rig.Value(ada.send(text(session, message)))
	}
	request := &a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired, PageSize: 1, IncludeArtifacts: true}
	for range 2 {
		page := rig.Value(bob.ListTasks(bob.ctx, request))
		rig.Equal(t, "total", page.TotalSize, 2)
		wantOutline(t, page.Tasks[0], a2a.TaskStateInputRequired)
		rig.Equal(t, "it says when it expires", page.Tasks[0].Metadata[a2awire.KeyExpires] != nil, true)
		request.PageToken = page.NextPageToken
	}
	rig.Equal(t, "the last token", request.PageToken, "")

	for _, status := range []a2a.TaskState{a2a.TaskStateUnspecified, a2a.TaskStateCompleted} {
		rig.Equal(t, "others' tasks in another listing", rig.Value(bob.ListTasks(bob.ctx, &a2a.ListTasksRequest{Status: status})).TotalSize, 0)
	}
	cid, eve := s.user("JSON-RPC", "cid"), s.user("JSON-RPC", "eve")
	rig.Equal(t, "tasks without the role", rig.Value(cid.ListTasks(cid.ctx, request)).TotalSize, 0)
	if page, err := eve.ListTasks(eve.ctx, request); err == nil {
		t.Errorf("another team's approver lists %d tasks", page.TotalSize)
	}
}

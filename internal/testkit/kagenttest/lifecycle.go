package kagenttest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/kagent/controllerpb"
)

const goldenActor = "golden"

// Publish makes a config the newest revision, and wakes the golden actor. It returns the variable that the
// revision's actors get, as NAME=VALUE, and the bundle that is served, which a test may damage before a call.
func (c *Controller) Publish(config, card string) (variable string, bundle *controllerpb.Bundle, err error) {
	revision := fmt.Sprintf("%x", sha256.Sum256([]byte(config+card)))
	signed := []byte{0, 0, 0, 1}
	for _, field := range []string{revision, config, card} {
		signed = append(binary.BigEndian.AppendUint64(signed, uint64(len(field))), field...)
	}
	bundle = &controllerpb.Bundle{
		FormatVersion: 1, Revision: revision, ConfigJson: []byte(config), AgentCardJson: []byte(card), Sha256: fmt.Sprintf("%x", sha256.Sum256(signed)),
	}
	c.change(func() { c.bundle = bundle })
	variable = fmt.Sprintf(`KAGENT_BOOTSTRAP_JSON={"format_version":1,"control_plane_url":%q,"revision":%q,"sha256":%q}`, c.URL, revision, bundle.GetSha256())
	return variable, bundle, c.wake(goldenActor, "")
}

// bootstrap serves the golden actor. No source says how an upgraded Session gets its bundle: here it may ask once.
func (c *Controller) bootstrap(ctx context.Context) (proto.Message, error) {
	s := c.sessions[strings.TrimPrefix(c.awake, "session-")]
	switch {
	case !hasToken(ctx):
		return nil, status.Error(codes.Unauthenticated, "the egress gateway found no authorization header to replace")
	case s != nil && s.upgraded:
		s.upgraded = false
	case c.awake != goldenActor:
		return nil, status.Error(codes.PermissionDenied, "only the golden actor has a token for this service")
	}
	return &controllerpb.BootstrapResponse{Bundle: c.bundle}, nil
}

// Upgrade moves the Session to the newest revision, and wakes it.
func (s *Session) Upgrade() error {
	s.controller.change(func() { s.upgraded = true })
	return s.Wake()
}

// Revert fails the task that is working or waiting, as RevertSession does with one that the snapshot lacks.
// The caller restores the actor's data.
func (s *Session) Revert() {
	s.controller.change(func() {
		s.dispatch, s.unsettled = "", false
		if s.last == nil || s.last.published.Status.State.Terminal() {
			return
		}
		task := *s.last.published
		task.Status = a2a.NewStatusUpdateEvent(&task, a2a.TaskStateFailed, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("the actor crashed"))).Status
		s.keep(s.last, &task)
	})
}

// AwaitCall waits until the newest task shows a tool call.
func (s *Session) AwaitCall(ctx context.Context) error {
	return s.controller.await(ctx, func() bool {
		return s.last != nil && slices.ContainsFunc(s.last.published.Artifacts, func(a *a2a.Artifact) bool { return a2awire.ReadActivity(a.Parts) != nil })
	})
}

// Add stores a settled task that another runtime ran, under a new id, and returns it.
func (s *Session) Add(task a2a.Task) *a2a.Task {
	task.ID, task.ContextID = a2a.TaskID(uuid.NewString()), s.ContextID
	history := task.History
	task.History = nil
	for _, message := range history {
		own := *message
		own.TaskID, own.ContextID = task.ID, task.ContextID
		task.History = append(task.History, &own)
	}
	s.controller.change(func() { s.keep(&storedTask{receipts: map[int64]receipt{}}, &task) })
	return &task
}

// Fork returns a new Session with this one's tasks under new ids, and wakes it. The caller copies the actor's data.
func (s *Session) Fork() (*Session, error) {
	var tasks []a2a.Task
	s.controller.change(func() {
		for _, stored := range s.order {
			tasks = append(tasks, *stored.published)
		}
	})
	fork, err := s.controller.NewSession()
	for _, task := range tasks {
		fork.Add(task)
	}
	return fork, err
}

// keep publishes a version of a task that the controller wrote itself, and which is no runtime's boundary.
func (s *Session) keep(stored *storedTask, task *a2a.Task) {
	s.controller.version++
	stored.latest, stored.published, stored.version = task, task, s.controller.version
	s.file(stored)
}

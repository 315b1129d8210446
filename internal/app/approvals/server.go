package approvals

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/app/frontdoor"
	"github.com/bridle/bridle/runtime"
)

const requestTimeout = time.Minute

// Server is the Backend of a running Bridle, reached by A2A's own methods.
type Server struct {
	remote *frontdoor.Remote
	opts   *a2aclient.Options
	// clients has one for each agent that List has seen.
	clients map[string]*a2aclient.Client
}

// NewServer returns the backend at an address. It does no I/O.
func NewServer(address string, opts *a2aclient.Options) (*Server, error) {
	remote, err := frontdoor.NewRemote(address, opts)
	return &Server{remote, opts, map[string]*a2aclient.Client{}}, err
}

// List implements Backend.
func (s *Server) List(ctx context.Context, wanted func(agent string) bool) (calls []Call, errs error) {
	agents, err := s.remote.Agents(ctx)
	if err != nil {
		return nil, err
	}
	for _, agent := range agents {
		if !wanted(agent.ID()) {
			continue
		}
		s.clients[agent.ID()] = a2aclient.New(s.remote.Address(agent), s.opts)
		found, err := s.list(ctx, agent.ID())
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", agent.ID(), conversation.WithTokenHint(err)))
		}
		calls = append(calls, found...)
	}
	return calls, errs
}

func (s *Server) list(ctx context.Context, agent string) (calls []Call, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	tasks, err := s.clients[agent].Waiting(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		requests, err := a2awire.ReadRequests(task.Status.Message)
		if err != nil {
			return calls, err
		}
		if len(requests) == 0 || len(requests[0].Questions) > 0 {
			continue
		}
		wait := Wait{Agent: agent, Session: task.ContextID, Task: string(task.ID)}
		wait.Requester, _ = task.Metadata[a2awire.KeyRequester].(string)
		if task.Status.Timestamp != nil {
			wait.Since = *task.Status.Timestamp
		}
		expires, _ := task.Metadata[a2awire.KeyExpires].(string)
		wait.Expires, _ = time.Parse(time.RFC3339, expires) // zero if there is none
		calls = append(calls, wait.calls(requests)...)
	}
	return calls, nil
}

// Decide implements Backend.
func (s *Server) Decide(ctx context.Context, batch Batch) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	wait, message := batch.Calls[0].Wait, a2awire.Respond(batch.Decisions)
	message.TaskID, message.ContextID = a2a.TaskID(wait.Task), wait.Session
	task, err := s.clients[wait.Agent].Post(ctx, message)
	if err != nil {
		return "", err
	}
	// In a task of one's own, a late decision is no error: the history has the expiry in its place.
	if i := slices.IndexFunc(task.History, func(m *a2a.Message) bool { return m.ID == message.ID }); i >= 0 {
		if stored, _ := a2awire.ReadDecisions(task.History[i]); !reflect.DeepEqual(stored, batch.Decisions) {
			return "", runtime.ErrExpired
		}
	}
	if task.Status.Message == nil {
		return "", nil
	}
	return strings.TrimSpace(a2awire.Text(task.Status.Message.Parts)), nil
}

package kagenttest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A REST is the API of a kagent 0.10 controller, on a loopback port. Its statuses, bodies and constraints were taken
// from the traffic of the real one. It is safe for concurrent use.
type REST struct {
	*httptest.Server
	// Token is what every call must carry as its bearer token.
	Token string

	mu        sync.Mutex
	version   string
	clock     time.Time
	chats     map[owned]*chat
	eventIDs  map[owned]bool
	tasks     map[owned]json.RawMessage
	memories  []restMemory
	intercept func(r *http.Request, apply func() int) int
}

// Chats, events and tasks are each keyed by an id and a user.
type owned struct{ id, user string }

type chat struct {
	Name   string `json:"name"`
	Agent  string `json:"agent_id"`
	Source string `json:"source,omitempty"`

	deleted bool
	events  []Event
	shares  []restShare
}

// An Event is a row of a chat's history. Data is an ADK event.
type Event struct {
	ID      string    `json:"id"`
	Data    string    `json:"data"`
	Created time.Time `json:"created_at"`
}

type restShare struct {
	Token    string    `json:"token"`
	ReadOnly bool      `json:"read_only"`
	Created  time.Time `json:"created_at"`
}

type restMemory struct {
	Agent   string    `json:"agent_name"`
	User    string    `json:"user_id"`
	Content string    `json:"content"`
	Vector  []float32 `json:"vector"`
	Created time.Time `json:"created_at"`
}

// A restCall is a request, with who makes it.
type restCall struct {
	*http.Request
	agent, user string
	body        []byte
}

type restHandler func(c restCall) (status int, reply any)

// StartREST starts a controller that reports a version.
func StartREST(version string) *REST {
	s := &REST{
		Token: rand.Text(), version: version, clock: time.Now().UTC().Truncate(time.Microsecond),
		chats: map[owned]*chat{}, eventIDs: map[owned]bool{}, tasks: map[owned]json.RawMessage{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"kagent_version":%q}`, s.version) })
	for pattern, handler := range map[string]restHandler{
		"POST /api/sessions":                       s.createChat,
		"GET /api/sessions/{id}":                   s.inChat(listEvents),
		"POST /api/sessions/{id}/events":           s.inChat(s.addEvent),
		"POST /api/sessions/{id}/shares":           s.inChat(s.addShare),
		"GET /api/sessions/{id}/shares":            s.inChat(func(_ restCall, c *chat) (int, any) { return http.StatusOK, data(c.shares) }),
		"DELETE /api/sessions/{id}/shares/{token}": s.inChat(deleteShare),
		"POST /api/tasks":                          s.saveTask,
		"GET /api/tasks/{id}":                      s.getTask,
		"POST /api/memories/sessions":              s.addMemory,
		"POST /api/memories/search":                s.searchMemories,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handler) })
	}
	s.Server = httptest.NewServer(mux)
	return s
}

// Intercept puts a function around every call. It may skip apply, as when a request is lost, or return a status other
// than apply's, as when a reply is. Nil removes it.
func (s *REST) Intercept(intercept func(r *http.Request, apply func() int) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

func (s *REST) serve(w http.ResponseWriter, r *http.Request, handler restHandler) {
	body, _ := io.ReadAll(r.Body) // a short one is refused as bad JSON
	c := restCall{r, r.Header.Get("X-Agent-Name"), r.Header.Get("X-User-Id"), body}
	status, reply := failure(http.StatusUnauthorized, "the call lacks its token, agent or user")
	apply := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.Header.Get("Authorization") == "Bearer "+s.Token && c.agent != "" && c.user != "" {
			status, reply = handler(c)
			reply = json.RawMessage(rig.Value(json.Marshal(reply)))
		}
		return status
	}
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil {
		apply()
	} else if sent := intercept(r, apply); sent != status {
		status, reply = failure(sent, "intercepted")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // fails only when the client has left
}

func data(value any) any { return map[string]any{"error": false, "data": value} }

func failure(status int, text string) (int, any) { return status, map[string]string{"error": text} }

// now never gives the same time twice.
func (s *REST) now() time.Time {
	s.clock = s.clock.Add(time.Millisecond)
	return s.clock
}

func (s *REST) inChat(handler func(restCall, *chat) (int, any)) restHandler {
	return func(c restCall) (int, any) {
		found := s.chats[owned{c.PathValue("id"), c.user}]
		if found == nil || found.deleted {
			return failure(http.StatusNotFound, "Session not found")
		}
		return handler(c, found)
	}
}

// createChat is an upsert that leaves a deleted chat deleted, and then fails to read it back.
func (s *REST) createChat(c restCall) (int, any) {
	var request struct {
		ID, Name, Source string
		Agent            string `json:"agent_ref"`
	}
	if json.Unmarshal(c.body, &request) != nil || request.Agent == "" {
		return failure(http.StatusBadRequest, "agent_ref is required")
	}
	if strings.Contains(request.Name, "\x00") { // PostgreSQL's text cannot hold it
		return failure(http.StatusInternalServerError, "Failed to create session")
	}
	key := owned{request.ID, c.user}
	if s.chats[key] == nil {
		s.chats[key] = &chat{}
	}
	made := s.chats[key]
	made.Name, made.Agent, made.Source = request.Name, request.Agent, request.Source
	if made.deleted {
		return failure(http.StatusInternalServerError, "Failed to load created session")
	}
	return http.StatusCreated, data(made)
}

func listEvents(c restCall, in *chat) (int, any) {
	events := slices.Clone(in.events)
	if text := c.URL.Query().Get("after"); text != "" {
		after, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return failure(http.StatusBadRequest, "failed to parse after timestamp")
		}
		events = slices.DeleteFunc(events, func(e Event) bool { return !e.Created.After(after) })
	}
	if c.URL.Query().Get("order") != "asc" {
		slices.Reverse(events)
	}
	return http.StatusOK, data(map[string]any{"session": in, "events": events})
}

// addEvent is a plain insert, so a taken id is a fault of the database.
func (s *REST) addEvent(c restCall, in *chat) (int, any) {
	var event Event
	switch {
	case json.Unmarshal(c.body, &event) != nil:
		return failure(http.StatusBadRequest, "Invalid request body")
	case in.Agent != c.agent:
		return failure(http.StatusForbidden, "Session does not belong to this agent")
	case s.eventIDs[owned{event.ID, c.user}]:
		return failure(http.StatusInternalServerError, "Failed to store event: duplicate key value violates unique constraint")
	}
	s.eventIDs[owned{event.ID, c.user}] = true
	in.events = append(in.events, Event{event.ID, event.Data, s.now()})
	return http.StatusCreated, data(event) // without its time
}

func (s *REST) addShare(c restCall, in *chat) (int, any) {
	share := restShare{Token: rand.Text(), ReadOnly: true, Created: s.now()}
	if json.Unmarshal(c.body, &share) != nil {
		return failure(http.StatusBadRequest, "Invalid request body")
	}
	in.shares = append(in.shares, share)
	return http.StatusCreated, data(share)
}

func deleteShare(c restCall, in *chat) (int, any) {
	in.shares = slices.DeleteFunc(in.shares, func(share restShare) bool { return share.Token == c.PathValue("token") })
	return http.StatusOK, data(struct{}{})
}

func (s *REST) saveTask(c restCall) (int, any) {
	var task struct {
		ID, Kind string
		Status   struct{ State string }
	}
	if json.Unmarshal(c.body, &task) != nil || task.Kind != "task" || strings.HasPrefix(task.Status.State, "TASK_") {
		return failure(http.StatusBadRequest, "Invalid legacy task payload")
	}
	s.tasks[owned{task.ID, c.user}] = c.body
	return http.StatusCreated, data(json.RawMessage(c.body))
}

func (s *REST) getTask(c restCall) (int, any) {
	task := s.tasks[owned{c.PathValue("id"), c.user}]
	if task == nil {
		return failure(http.StatusNotFound, "Task not found")
	}
	return http.StatusOK, data(task)
}

func (s *REST) readMemory(c restCall) (m restMemory, valid bool) {
	valid = json.Unmarshal(c.body, &m) == nil && m.Agent != "" && m.User != "" && len(m.Vector) == 768
	m.Created, m.Vector = s.now(), nil
	return m, valid
}

func (s *REST) addMemory(c restCall) (int, any) {
	m, valid := s.readMemory(c)
	if !valid {
		return failure(http.StatusBadRequest, "Missing required fields, or a vector that has not 768 dimensions")
	}
	s.memories = append(s.memories, m)
	return http.StatusCreated, map[string]string{"id": rand.Text()}
}

// searchMemories gives a bare array. It matches all of an owner's memories.
func (s *REST) searchMemories(c restCall) (int, any) {
	query, valid := s.readMemory(c)
	if !valid {
		return failure(http.StatusBadRequest, "Missing required fields, or a vector that has not 768 dimensions")
	}
	return http.StatusOK, slices.DeleteFunc(slices.Clone(s.memories), func(m restMemory) bool { return m.Agent != query.Agent || m.User != query.User })
}

package kagenttest

import (
	"crypto/rand"
	"encoding/json"
	"slices"
)

// These methods do what kagent's UI and its own runtime do to the controller's data.

// Task returns the JSON of a user's task, as a reloaded page gets it, or nil.
func (s *REST) Task(user, id string) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tasks[owned{id, user}]
}

// PutTask stores a task that another runtime ran.
func (s *REST) PutTask(user, id, task string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks[owned{id, user}] = json.RawMessage(task)
}

// Chat returns the name, source and events of a chat.
func (s *REST) Chat(user, id string) (name, source string, events []Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.chats[owned{id, user}]
	if found == nil {
		return "", "", nil
	}
	return found.Name, found.Source, slices.Clone(found.events)
}

// AddEvents adds ADK events to an agent's chat, which it makes if need be.
func (s *REST) AddEvents(agent, user, id string, events ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := owned{id, user}
	if s.chats[key] == nil {
		s.chats[key] = &chat{Agent: agent}
	}
	for _, event := range events {
		s.chats[key].events = append(s.chats[key].events, Event{rand.Text(), event, s.now()})
	}
}

// DeleteChat hides a chat, as the UI does. Its rows stay.
func (s *REST) DeleteChat(user, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chats[owned{id, user}].deleted = true
}

// PurgeChat removes a chat's rows, as the controller's retention does.
func (s *REST) PurgeChat(user, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range s.chats[owned{id, user}].events {
		delete(s.eventIDs, owned{event.ID, user})
	}
	delete(s.chats, owned{id, user})
}

// ClearMemories forgets all memories.
func (s *REST) ClearMemories() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memories = nil
}

package kagent

import (
	"context"
	"net/http"
	"time"

	"github.com/bridle/bridle/toolbridge/memory"
)

// podMemories keeps memories in a 0.x controller, where its UI lists and clears them.
type podMemories struct{ client *restClient }

type memoryRequest struct {
	Agent    string    `json:"agent_name"`
	User     string    `json:"user_id"`
	Vector   []float32 `json:"vector"`
	Content  string    `json:"content,omitzero"`
	TTLDays  int       `json:"ttl_days,omitzero"`
	Limit    int       `json:"limit,omitzero"`
	MinScore float64   `json:"min_score,omitzero"`
}

// Add is not retried, since a second try could store the memory twice.
func (p podMemories) Add(ctx context.Context, who memory.Owner, m memory.Memory) error {
	return p.client.do(ctx, request{
		method: http.MethodPost, path: []string{"api", "memories", "sessions"}, user: who.User,
		body: memoryRequest{Agent: p.client.app, User: who.User, Vector: m.Vector, Content: m.Content, TTLDays: m.TTLDays},
	})
}

func (p podMemories) Search(ctx context.Context, who memory.Owner, _ string, query func() ([]float32, error)) ([]memory.Match, error) {
	vector, err := query()
	if err != nil {
		return nil, err
	}
	var found []struct {
		Content string    `json:"content"`
		Created time.Time `json:"created_at"`
	}
	err = p.client.repeat(ctx, request{
		method: http.MethodPost, path: []string{"api", "memories", "search"}, user: who.User, reply: &found,
		body: memoryRequest{Agent: p.client.app, User: who.User, Vector: vector, Limit: memory.MaxMatches, MinScore: memory.MinScore},
	})
	matches := make([]memory.Match, len(found))
	for i, m := range found {
		matches[i].Content = m.Content
		if !m.Created.IsZero() {
			matches[i].Saved = m.Created.Format(time.DateOnly)
		}
	}
	return matches, err
}

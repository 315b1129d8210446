package memory

import (
	"context"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/controller"
	"github.com/bridle/bridle/internal/controller/controllerpb"
	"github.com/bridle/bridle/runtime/revision"
)

// InKagent keeps memories in the MemoryService of kagent's controller, where kagent's own runtime keeps them.
func InKagent(client *controller.Client) Backend { return kagent{client} }

type kagent struct{ client *controller.Client }

func (k kagent) add(ctx context.Context, who owner, m memory) error {
	input := &controllerpb.MemoryInput{AgentName: revision.AppName(who.app), UserId: who.user, Content: strings.ToValidUTF8(m.content, "\uFFFD"), Vector: m.vector}
	if m.ttlDays > 0 {
		input.TtlDays = new(int32(m.ttlDays))
	}
	return k.client.AddMemory(ctx, input)
}

func (k kagent) search(ctx context.Context, who owner, _ string, query func() ([]float32, error)) ([]match, error) {
	vector, err := query()
	if err != nil {
		return nil, err
	}
	found, err := k.client.SearchMemory(ctx, &controllerpb.SearchMemoryRequest{
		AgentName: revision.AppName(who.app), UserId: who.user, Vector: vector, Limit: new(int32(maxMatches)), MinScore: new(minScore),
	})
	matches := make([]match, len(found))
	for i, m := range found {
		matches[i].Content = m.GetContent()
		if saved := m.GetCreatedAt(); saved != nil {
			matches[i].Saved = saved.AsTime().Format(time.DateOnly)
		}
	}
	return matches, err
}

package kagent

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/memory"
)

// actorMemories keeps memories in the MemoryService, where kagent's own runtime keeps them.
type actorMemories struct{ client *Client }

// Add is not retried, since a second try could store the memory twice.
func (a actorMemories) Add(ctx context.Context, who memory.Owner, m memory.Memory) error {
	input := &controllerpb.MemoryInput{
		AgentName: revision.AppName(who.App), UserId: who.User, Content: strings.ToValidUTF8(m.Content, "\uFFFD"),
		Vector: m.Vector, TtlDays: optional(int32(m.TTLDays)),
	}
	return a.client.invoke(ctx, call{
		method:   "MemoryService/AddSession",
		request:  func(string) proto.Message { return &controllerpb.AddMemoryRequest{Memory: input} },
		response: &controllerpb.AddMemoryResponse{},
		headers:  ownerHeaders(who),
	})
}

func (a actorMemories) Search(ctx context.Context, who memory.Owner, _ string, query func() ([]float32, error)) ([]memory.Match, error) {
	vector, err := query()
	if err != nil {
		return nil, err
	}
	request := &controllerpb.SearchMemoryRequest{
		AgentName: revision.AppName(who.App), UserId: who.User, Vector: vector, Limit: new(int32(memory.MaxMatches)), MinScore: new(memory.MinScore),
	}
	response := &controllerpb.SearchMemoryResponse{}
	err = a.client.invoke(ctx, call{
		method:     "MemoryService/Search",
		request:    func(string) proto.Message { return request },
		response:   response,
		headers:    ownerHeaders(who),
		repeatable: true,
	})
	matches := make([]memory.Match, len(response.GetMemories()))
	for i, m := range response.GetMemories() {
		matches[i].Content = m.GetContent()
		if saved := m.GetCreatedAt(); saved != nil {
			matches[i].Saved = saved.AsTime().Format(time.DateOnly)
		}
	}
	return matches, err
}

func ownerHeaders(who memory.Owner) []string {
	return []string{"x-agent-name", revision.AppName(who.App), "x-user-id", who.User}
}

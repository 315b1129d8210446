package controller

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/controller/controllerpb"
)

// AddMemory stores a memory. It is not retried, since a second try could store it twice.
func (c *Client) AddMemory(ctx context.Context, memory *controllerpb.MemoryInput) error {
	return c.invoke(ctx, call{
		method:   "MemoryService/AddSession",
		request:  func(string) proto.Message { return &controllerpb.AddMemoryRequest{Memory: memory} },
		response: &controllerpb.AddMemoryResponse{},
		headers:  ownerHeaders(memory.GetAgentName(), memory.GetUserId()),
	})
}

// SearchMemory returns the memories nearest to the request's vector.
func (c *Client) SearchMemory(ctx context.Context, request *controllerpb.SearchMemoryRequest) ([]*controllerpb.MemoryMatch, error) {
	response := &controllerpb.SearchMemoryResponse{}
	err := c.invoke(ctx, call{
		method:     "MemoryService/Search",
		request:    func(string) proto.Message { return request },
		response:   response,
		headers:    ownerHeaders(request.GetAgentName(), request.GetUserId()),
		repeatable: true,
	})
	return response.GetMemories(), err
}

func ownerHeaders(agent, user string) []string {
	return []string{"x-agent-name", agent, "x-user-id", user}
}

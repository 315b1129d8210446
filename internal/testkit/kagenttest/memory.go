package kagenttest

import (
	"google.golang.org/grpc"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
)

// serveMemory is a MemoryService whose search finds all that an agent has saved for a user.
func (c *Controller) serveMemory(method string, stream grpc.ServerStream) error {
	if method == "AddSession" {
		var request controllerpb.AddMemoryRequest
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		c.change(func() { c.memories = append(c.memories, request.GetMemory()) })
		return stream.SendMsg(&controllerpb.AddMemoryResponse{})
	}
	var request controllerpb.SearchMemoryRequest
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	var response controllerpb.SearchMemoryResponse
	c.change(func() {
		for _, memory := range c.memories {
			if memory.GetAgentName() == request.GetAgentName() && memory.GetUserId() == request.GetUserId() {
				response.Memories = append(response.Memories, &controllerpb.MemoryMatch{Content: memory.GetContent()})
			}
		}
	})
	return stream.SendMsg(&response)
}

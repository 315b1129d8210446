package kagent

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/toolbridge/memory"
)

func TestAnActorsMemoriesGoToTheMemoryService(t *testing.T) {
	added, searched := make(chan *controllerpb.MemoryInput, 1), make(chan *controllerpb.SearchMemoryRequest, 1)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); method == "/kagent.api.v1alpha1.MemoryService/AddSession" {
			var request controllerpb.AddMemoryRequest
			if err := stream.RecvMsg(&request); err != nil {
				return err
			}
			added <- request.GetMemory()
			return stream.SendMsg(&controllerpb.AddMemoryResponse{})
		}
		var request controllerpb.SearchMemoryRequest
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		searched <- &request
		match := &controllerpb.MemoryMatch{Content: "pods", CreatedAt: timestamppb.New(time.Date(2026, 3, 4, 5, 0, 0, 0, time.UTC))}
		return stream.SendMsg(&controllerpb.SearchMemoryResponse{Memories: []*controllerpb.MemoryMatch{match}})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	identity := t.TempDir()
	for _, name := range []string{"atespace", "name", "uid"} {
		rig.Must(t, os.WriteFile(filepath.Join(identity, name), []byte("session-1"), 0o600))
	}
	client, err := NewClient(&Controller{URL: "http://" + listener.Addr().String(), IdentityDir: identity})
	rig.Must(t, err)
	defer client.Disconnect()

	memories, ada, vector := actorMemories{client}, memory.Owner{App: "my-team/k8s-helper", User: "ada"}, make([]float32, 768)
	for _, ttl := range []int{0, 30} {
		rig.Must(t, memories.Add(t.Context(), ada, memory.Memory{Content: "pods run", Vector: vector, TTLDays: ttl}))
		found, err := memories.Search(t.Context(), ada, "m", func() ([]float32, error) { return vector, nil })
		rig.Must(t, err)
		if len(found) != 1 || found[0] != (memory.Match{Content: "pods", Saved: "2026-03-04"}) {
			t.Errorf("found %v", found)
		}
		m := <-added
		if m.GetAgentName() != "my_team__NS__k8s_helper" || m.GetUserId() != "ada" || len(m.GetVector()) != 768 ||
			(m.TtlDays == nil) != (ttl == 0) || int(m.GetTtlDays()) != ttl {
			t.Errorf("added %v", m)
		}
		if r := <-searched; r.GetAgentName() != m.GetAgentName() || r.GetUserId() != "ada" || r.GetLimit() != 5 || r.GetMinScore() != 0.3 || len(r.GetVector()) != 768 {
			t.Errorf("searched %v", r)
		}
	}
}

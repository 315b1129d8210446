package a2aserver

import (
	"cmp"
	"context"

	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/bridle/bridle/internal/a2awire"
)

func (s *Server) newGRPCServer() *grpc.Server {
	// gRPC runs handlers on goroutines of its own, where a panic would end the process.
	server := grpc.NewServer(grpc.MaxRecvMsgSize(s.opts.MaxRequestBytes),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer s.work.RecoverInto(&err)
			return next(ctx, request)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer s.work.RecoverInto(&err)
			return next(service, stream)
		}))
	a2apb.RegisterA2AServiceServer(server, grpcHandler{a2agrpc.NewHandler(&handler{s, a2awire.Protobuf})})
	grpc_health_v1.RegisterHealthServer(server, grpcHealth{server: s})
	reflection.RegisterV1(server) // so that grpcurl needs no .proto file
	return server
}

// A grpcHandler keeps what a2a-go would drop: an unknown status to list, and data that is no object, as {"value": …}.
type grpcHandler struct{ *a2agrpc.Handler }

func (h grpcHandler) SendMessage(ctx context.Context, request *a2apb.SendMessageRequest) (*a2apb.SendMessageResponse, error) {
	return h.Handler.SendMessage(ctx, wrapData(request))
}

func (h grpcHandler) SendStreamingMessage(request *a2apb.SendMessageRequest, stream grpc.ServerStreamingServer[a2apb.StreamResponse]) error {
	return h.Handler.SendStreamingMessage(wrapData(request), stream)
}

func (h grpcHandler) ListTasks(ctx context.Context, request *a2apb.ListTasksRequest) (*a2apb.ListTasksResponse, error) {
	arrivalOf(ctx).status = request.GetStatus().String()
	return h.Handler.ListTasks(ctx, request)
}

func wrapData(request *a2apb.SendMessageRequest) *a2apb.SendMessageRequest {
	for _, part := range request.GetMessage().GetParts() {
		if data := part.GetData(); data != nil && data.GetStructValue() == nil {
			object := &structpb.Struct{Fields: map[string]*structpb.Value{"value": data}}
			part.Content = &a2apb.Part_Data{Data: structpb.NewStructValue(object)}
		}
	}
	return request
}

type grpcHealth struct {
	grpc_health_v1.UnimplementedHealthServer
	server *Server
}

func (h grpcHealth) Check(ctx context.Context, request *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if cmp.Or(request.GetService(), grpcService) != grpcService {
		return nil, status.Error(codes.NotFound, "unknown service")
	}
	if h.server.ready(ctx) != nil {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}

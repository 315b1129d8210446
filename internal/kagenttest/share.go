package kagenttest

import (
	"crypto/rand"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bridle/bridle/internal/controller/controllerpb"
)

// serveShares is the part of the SessionService that keeps each user's links to a Session.
func (c *Controller) serveShares(method string, stream grpc.ServerStream) (err error) {
	var request sessionRequest = &controllerpb.ShareRequest{}
	if method == "DeleteSessionShare" {
		request = &controllerpb.DeleteShareRequest{}
	}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	users := metadata.ValueFromIncomingContext(stream.Context(), "x-user-id")
	if len(users) != 1 || users[0] == "" {
		return status.Error(codes.Unauthenticated, "want one x-user-id")
	}
	var response proto.Message
	c.change(func() {
		if _, err = c.authenticate(stream.Context(), request.GetSessionId()); err == nil {
			response, err = c.applyShare(method, users[0], request)
		}
	})
	if err != nil {
		return err
	}
	return stream.SendMsg(response)
}

func (c *Controller) applyShare(method, user string, request sessionRequest) (proto.Message, error) {
	foreign := func(s *controllerpb.Share) bool {
		return s.GetSessionId() != request.GetSessionId() || s.GetUserId() != user
	}
	switch method {
	case "CreateSessionShare":
		readOnly := request.(*controllerpb.ShareRequest).ReadOnly
		share := &controllerpb.Share{
			Id: int64(len(c.shares) + 1), Token: rand.Text(), SessionId: request.GetSessionId(), UserId: user,
			ReadOnly: readOnly == nil || *readOnly, CreatedAt: timestamppb.Now(),
		}
		c.shares = append(c.shares, share)
		return &controllerpb.CreateShareResponse{Share: share}, nil
	case "ListSessionShares":
		return &controllerpb.ListSharesResponse{Shares: slices.DeleteFunc(slices.Clone(c.shares), foreign)}, nil
	case "DeleteSessionShare":
		token := request.(*controllerpb.DeleteShareRequest).GetToken()
		c.shares = slices.DeleteFunc(c.shares, func(s *controllerpb.Share) bool { return !foreign(s) && s.GetToken() == token })
		return &emptypb.Empty{}, nil
	}
	return nil, status.Errorf(codes.Unimplemented, "unknown method %s", method)
}

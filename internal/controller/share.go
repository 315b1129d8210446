package controller

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bridle/bridle/internal/controller/controllerpb"
)

// CreateShare makes a link to the actor's Session for its user. It is not retried, since each try makes another.
func (c *Client) CreateShare(ctx context.Context, agent, user string, readOnly bool) (*controllerpb.Share, error) {
	response := &controllerpb.CreateShareResponse{}
	err := c.invoke(ctx, call{
		method: "SessionService/CreateSessionShare", response: response, headers: ownerHeaders(agent, user), public: true,
		request: func(session string) proto.Message {
			return &controllerpb.ShareRequest{SessionId: session, ReadOnly: &readOnly}
		},
	})
	if err == nil && response.GetShare().GetToken() == "" {
		err = errors.New("kagent's answer holds no share")
	}
	return response.GetShare(), err
}

// ListShares returns the links to the actor's Session.
func (c *Client) ListShares(ctx context.Context, agent, user string) ([]*controllerpb.Share, error) {
	response := &controllerpb.ListSharesResponse{}
	err := c.invoke(ctx, call{
		method: "SessionService/ListSessionShares", response: response, headers: ownerHeaders(agent, user), public: true, repeatable: true,
		request: func(session string) proto.Message { return &controllerpb.ShareRequest{SessionId: session} },
	})
	return response.GetShares(), err
}

// DeleteShare revokes a link to the actor's Session.
func (c *Client) DeleteShare(ctx context.Context, agent, user, token string) error {
	return c.invoke(ctx, call{
		method: "SessionService/DeleteSessionShare", response: &emptypb.Empty{}, headers: ownerHeaders(agent, user), public: true,
		request: func(session string) proto.Message {
			return &controllerpb.DeleteShareRequest{SessionId: session, Token: token}
		},
	})
}

// Package sharelinks gives an agent the tools create_share_link, list_share_links and delete_share_link.
// kagent's controller keeps the links, and its UI opens them.
package sharelinks

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/controller"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/internal/builtin"
)

// Source returns an agent's tools, or nil if it does not ask for them or client is nil.
// Links start with uiURL, and are relative if that is empty.
func Source(agent *revision.Agent, client *controller.Client, uiURL string) toolbridge.Source {
	if !agent.ShareTools || client == nil {
		return nil
	}
	s := &source{client: client, uiURL: strings.TrimRight(uiURL, "/")}
	s.tools = []*toolbridge.Tool{
		builtin.Tool("create_share_link",
			"Make a new link with which any signed-in user can open this conversation. Earlier links stay valid.",
			`{"type":"object","properties":{"read_only":{"type":"boolean","description":"True by default. False lets visitors send messages too."}}}`, s.create),
		builtin.Tool("list_share_links", "List the links to this conversation, with their tokens.", `{"type":"object","properties":{}}`, s.list),
		builtin.Tool("delete_share_link", "Revoke a link to this conversation at once.",
			`{"type":"object","properties":{"token":{"type":"string","description":"As list_share_links gives it."}},"required":["token"]}`, s.revoke),
	}
	return s
}

type source struct {
	client *controller.Client
	uiURL  string
	tools  []*toolbridge.Tool
}

func (s *source) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: s.tools}
}

type arguments struct {
	ReadOnly *bool  `json:"read_only"`
	Token    string `json:"token"`
}

func (s *source) create(ctx context.Context, turn *toolbridge.Turn, in arguments) (toolbridge.Outcome, error) {
	share, err := s.client.CreateShare(ctx, revision.AppName(turn.App), turn.Caller.User, in.ReadOnly == nil || *in.ReadOnly)
	if err != nil {
		return toolbridge.Outcome{}, err
	}
	link := url.URL{Path: "/agents/" + turn.App + "/chat/" + share.GetSessionId(), RawQuery: "share=" + url.QueryEscape(share.GetToken())}
	return builtin.JSON(struct {
		URL      string `json:"url"`
		ReadOnly bool   `json:"read_only"`
	}{s.uiURL + link.String(), share.GetReadOnly()})
}

func (s *source) list(ctx context.Context, turn *toolbridge.Turn, _ arguments) (toolbridge.Outcome, error) {
	shares, err := s.client.ListShares(ctx, revision.AppName(turn.App), turn.Caller.User)
	if err != nil {
		return toolbridge.Outcome{}, err
	}
	type entry struct {
		ID       int64     `json:"id"`
		Token    string    `json:"token"`
		Session  string    `json:"session_id"`
		User     string    `json:"user_id"`
		ReadOnly bool      `json:"read_only"`
		Created  time.Time `json:"created_at"`
	}
	var result struct {
		Shares []entry `json:"shares"`
	}
	for _, share := range shares {
		result.Shares = append(result.Shares,
			entry{share.GetId(), share.GetToken(), share.GetSessionId(), share.GetUserId(), share.GetReadOnly(), share.GetCreatedAt().AsTime()})
	}
	return builtin.JSON(result)
}

func (s *source) revoke(ctx context.Context, turn *toolbridge.Turn, in arguments) (toolbridge.Outcome, error) {
	if in.Token == "" {
		return toolbridge.Outcome{}, errors.New("token is missing")
	}
	if err := s.client.DeleteShare(ctx, revision.AppName(turn.App), turn.Caller.User, in.Token); err != nil {
		return toolbridge.Outcome{}, err
	}
	return builtin.JSON(struct {
		Status string `json:"status"`
		Token  string `json:"token"`
	}{"revoked", in.Token})
}

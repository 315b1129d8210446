package kagent

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bridle/bridle/toolbridge"
)

// shareTools lets an agent make links to its chat. A 0.10 controller keeps them, and its UI opens them.
type shareTools struct {
	client *restClient
	uiURL  string // empty makes links relative
	tools  []*toolbridge.Tool
}

func newShareTools(client *restClient, uiURL string) *shareTools {
	s := &shareTools{client: client, uiURL: strings.TrimRight(uiURL, "/")}
	s.tools = []*toolbridge.Tool{
		toolbridge.Func("create_share_link",
			"Make a new link with which any signed-in user can open this conversation. Earlier links stay valid.", s.create),
		toolbridge.Func("list_share_links", "List the links to this conversation, with their tokens.", s.list),
		toolbridge.Func("delete_share_link", "Revoke a link to this conversation at once.", s.revoke, toolbridge.AllowMissing()),
	}
	return s
}

func (s *shareTools) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: s.tools}
}

type share struct {
	Token    string    `json:"token"`
	ReadOnly bool      `json:"read_only"`
	Created  time.Time `json:"created_at"`
}

type createShare struct {
	ReadOnly *bool `json:"read_only,omitempty" jsonschema:"True by default. False lets visitors send messages too."`
}

type revokeShare struct {
	Token string `json:"token" jsonschema:"As list_share_links gives it."`
}

func shareRequest(method string, turn *toolbridge.Turn) request {
	return request{method: method, path: []string{"api", "sessions", turn.Session, "shares"}, user: turn.Caller.User}
}

// create is not retried, since each try makes another link.
func (s *shareTools) create(ctx context.Context, turn *toolbridge.Turn, in createShare) (any, error) {
	var made envelope[share]
	r := shareRequest(http.MethodPost, turn)
	r.body, r.reply = createShare{ReadOnly: new(in.ReadOnly == nil || *in.ReadOnly)}, &made
	if err := s.client.do(ctx, r); err != nil {
		return nil, err
	}
	link := url.URL{Path: "/agents/" + turn.App + "/chat/" + turn.Session, RawQuery: "share=" + url.QueryEscape(made.Data.Token)}
	return struct {
		URL      string `json:"url"`
		ReadOnly bool   `json:"read_only"`
	}{s.uiURL + link.String(), made.Data.ReadOnly}, nil
}

func (s *shareTools) list(ctx context.Context, turn *toolbridge.Turn, _ struct{}) (any, error) {
	var listed envelope[[]share]
	r := shareRequest(http.MethodGet, turn)
	r.reply = &listed
	if err := s.client.repeat(ctx, r); err != nil {
		return nil, err
	}
	return struct {
		Shares []share `json:"shares"`
	}{listed.Data}, nil
}

func (s *shareTools) revoke(ctx context.Context, turn *toolbridge.Turn, in revokeShare) (any, error) {
	if in.Token == "" {
		return nil, errors.New("token is missing")
	}
	r := shareRequest(http.MethodDelete, turn)
	r.path = append(r.path, in.Token)
	if err := s.client.repeat(ctx, r); err != nil {
		return nil, err
	}
	return struct {
		Status string `json:"status"`
		Token  string `json:"token"`
	}{"revoked", in.Token}, nil
}

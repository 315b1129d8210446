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
		toolbridge.NewTool("create_share_link",
			"Make a new link with which any signed-in user can open this conversation. Earlier links stay valid.",
			`{"type":"object","properties":{"read_only":{"type":"boolean","description":"True by default. False lets visitors send messages too."}}}`, s.create),
		toolbridge.NewTool("list_share_links", "List the links to this conversation, with their tokens.", `{"type":"object","properties":{}}`, s.list),
		toolbridge.NewTool("delete_share_link", "Revoke a link to this conversation at once.",
			`{"type":"object","properties":{"token":{"type":"string","description":"As list_share_links gives it."}},"required":["token"]}`, s.revoke),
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

type shareArguments struct {
	ReadOnly *bool  `json:"read_only"`
	Token    string `json:"token,omitzero"`
}

func shareRequest(method string, turn *toolbridge.Turn) request {
	return request{method: method, path: []string{"api", "sessions", turn.Session, "shares"}, user: turn.Caller.User}
}

// create is not retried, since each try makes another link.
func (s *shareTools) create(ctx context.Context, turn *toolbridge.Turn, in shareArguments) (toolbridge.Outcome, error) {
	var made envelope[share]
	r := shareRequest(http.MethodPost, turn)
	r.body, r.reply = shareArguments{ReadOnly: new(in.ReadOnly == nil || *in.ReadOnly)}, &made
	if err := s.client.do(ctx, r); err != nil {
		return toolbridge.Outcome{}, err
	}
	link := url.URL{Path: "/agents/" + turn.App + "/chat/" + turn.Session, RawQuery: "share=" + url.QueryEscape(made.Data.Token)}
	return toolbridge.JSON(struct {
		URL      string `json:"url"`
		ReadOnly bool   `json:"read_only"`
	}{s.uiURL + link.String(), made.Data.ReadOnly})
}

func (s *shareTools) list(ctx context.Context, turn *toolbridge.Turn, _ shareArguments) (toolbridge.Outcome, error) {
	var listed envelope[[]share]
	r := shareRequest(http.MethodGet, turn)
	r.reply = &listed
	if err := s.client.repeat(ctx, r); err != nil {
		return toolbridge.Outcome{}, err
	}
	return toolbridge.JSON(struct {
		Shares []share `json:"shares"`
	}{listed.Data})
}

func (s *shareTools) revoke(ctx context.Context, turn *toolbridge.Turn, in shareArguments) (toolbridge.Outcome, error) {
	if in.Token == "" {
		return toolbridge.Outcome{}, errors.New("token is missing")
	}
	r := shareRequest(http.MethodDelete, turn)
	r.path = append(r.path, in.Token)
	if err := s.client.repeat(ctx, r); err != nil {
		return toolbridge.Outcome{}, err
	}
	return toolbridge.JSON(struct {
		Status string `json:"status"`
		Token  string `json:"token"`
	}{"revoked", in.Token})
}

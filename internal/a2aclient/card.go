package a2aclient

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/bridle/bridle/internal/httpx"
)

const (
	maxCard   = 1 << 20
	wellKnown = "/.well-known/"
)

// A Card is the part of an agent's card that a client needs, in either version.
type Card struct {
	Name, Description string
	Capabilities      struct{ Streaming bool }

	SupportedInterfaces []*a2a.AgentInterface
	// Version 0.3 has these instead.
	URL, PreferredTransport string
	AdditionalInterfaces    []struct{ URL, Transport string }
}

type connection struct {
	card *Card
	grpc bool
	*sdk.Client
}

// Card returns the agent's card. It is read once, and again after a message has failed.
func (c *Client) Card(ctx context.Context) (*Card, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn.card, nil
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	if conn := c.resolved.Load(); conn != nil {
		return conn, nil
	}
	base, err := c.base()
	if err != nil {
		return nil, err
	}
	card, err := c.findCard(ctx, base)
	if err != nil {
		return nil, fmt.Errorf("read the agent card of %s: %w", httpx.RedactURL(c.address), err)
	}
	offer := &a2a.AgentCard{SupportedInterfaces: card.interfaces(base), Capabilities: a2a.AgentCapabilities{Streaming: card.Capabilities.Streaming}}
	conn := &connection{card: card}
	conn.Client, err = sdk.NewFromCard(ctx, offer,
		sdk.WithDefaultsDisabled(), sdk.WithJSONRPCTransport(c.http), sdk.WithRESTTransport(c.http),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: c.http}),
		a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: c.http}))
	if err != nil { // gRPC comes last, since its numbers are floats and it passes through fewer proxies
		offer.SupportedInterfaces, conn.grpc = card.listed(), true
		conn.Client, err = sdk.NewFromCard(ctx, offer, sdk.WithDefaultsDisabled(), c.overGRPC(base))
	}
	if err != nil {
		return nil, fmt.Errorf("the agent at %s offers neither JSON-RPC, REST nor the gRPC of A2A 1.0: %w", httpx.RedactURL(c.address), err)
	}
	c.resolved.Store(conn)
	return conn, nil
}

func (c *Client) findCard(ctx context.Context, base *url.URL) (card *Card, err error) {
	if strings.HasSuffix(base.Path, ".json") {
		return c.readCard(ctx, base)
	}
	addresses := []*url.URL{base.JoinPath(wellKnown, "agent-card.json"), base.JoinPath(wellKnown, "agent.json")}
	for _, address := range addresses {
		card, err = c.readCard(ctx, address)
		if httpx.Status(err) != http.StatusNotFound {
			return card, err
		}
	}
	// The address may be the endpoint of an agent whose card is at the root. Another agent's card there is no use.
	if root, rootErr := c.readCard(ctx, base.ResolveReference(&url.URL{Path: wellKnown + "agent-card.json"})); rootErr == nil &&
		slices.ContainsFunc(root.listed(), func(i *a2a.AgentInterface) bool {
			endpoint, err := url.Parse(i.URL)
			return err == nil && strings.Trim(endpoint.Path, "/") == strings.Trim(base.Path, "/")
		}) {
		return root, nil
	}
	return nil, err
}

func (c *Client) readCard(ctx context.Context, address *url.URL) (*Card, error) {
	card := &Card{}
	return card, c.getJSON(ctx, address, maxCard, card)
}

func (card *Card) listed() []*a2a.AgentInterface {
	all := slices.DeleteFunc(slices.Clone(card.SupportedInterfaces), func(i *a2a.AgentInterface) bool { return i == nil })
	add := func(address, transport string) {
		all = append(all, &a2a.AgentInterface{
			URL: address, ProtocolVersion: a2av0.Version,
			ProtocolBinding: cmp.Or(a2a.TransportProtocol(transport), a2a.TransportProtocolJSONRPC),
		})
	}
	if card.URL != "" || len(all) == 0 {
		add(card.URL, card.PreferredTransport)
	}
	for _, other := range card.AdditionalInterfaces {
		add(other.URL, other.Transport)
	}
	return all
}

// interfaces keeps every endpoint on the origin that the user named. Cards often give an address that works only
// inside their own pod or cluster, and a card must not draw the user's credentials to another host.
func (card *Card) interfaces(base *url.URL) []*a2a.AgentInterface {
	home := *base
	home.Path, _, _ = strings.Cut(base.Path, wellKnown)
	var all []*a2a.AgentInterface
	for _, listed := range card.listed() {
		endpoint, i := home, *listed
		if named, err := url.Parse(i.URL); err == nil && named.Path != "" &&
			(httpx.SameOrigin(base, named) || strings.Trim(home.Path, "/") == "" || strings.HasSuffix(home.Path, ".json") ||
				strings.HasPrefix(named.Path, strings.TrimSuffix(home.Path, "/")+"/")) {
			endpoint.Path, endpoint.RawQuery = named.Path, cmp.Or(base.RawQuery, named.RawQuery)
		}
		i.URL = endpoint.String()
		all = append(all, &i)
	}
	return all
}

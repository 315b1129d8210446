package a2aclient

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/httpx"
)

// A grpcChannel dials for each call, so that it has nothing to close, and nothing that a snapshot could leave dead.
type grpcChannel struct {
	opts      *Options
	base      *url.URL
	addresses []resolver.Address
}

// overGRPC is the transport for an agent that offers no other.
func (c *Client) overGRPC(base *url.URL) sdk.FactoryOption {
	return sdk.WithTransport(a2a.TransportProtocolGRPC, sdk.TransportFactoryFn(
		func(_ context.Context, _ *a2a.AgentCard, listed *a2a.AgentInterface) (sdk.Transport, error) {
			channel := grpcChannel{&c.opts, base, grpcAddresses(base, listed.URL)}
			return a2agrpc.NewGRPCTransportFromClient(a2apb.NewA2AServiceClient(channel)), nil
		}))
}

// grpcAddresses stays on the host that the user named, where it tries the card's port as well as the user's.
// The card's goes first unless it may be meant for another machine, as a loopback address in a pod is.
func grpcAddresses(base *url.URL, listed string) []resolver.Address {
	addresses := []resolver.Address{{Addr: net.JoinHostPort(base.Hostname(), httpx.Port(base))}}
	if _, rest, ok := strings.Cut(listed, "://"); ok {
		listed = strings.Trim(rest, "/")
	}
	host, port, err := net.SplitHostPort(listed)
	if err != nil {
		return addresses
	}
	addresses = append(addresses, resolver.Address{Addr: net.JoinHostPort(base.Hostname(), port)})
	if strings.EqualFold(host, base.Hostname()) && !httpx.IsLoopback(host) {
		slices.Reverse(addresses)
	}
	return addresses
}

// dial returns a connection, and the context that carries the client's headers.
func (g grpcChannel) dial(ctx context.Context) (_ *grpc.ClientConn, _ context.Context, err error) {
	security := insecure.NewCredentials()
	if g.base.Scheme == "https" {
		var config *tls.Config
		config, err = httpx.TLSConfig(g.opts.TLS)
		if err != nil {
			return nil, nil, err
		}
		security = credentials.NewTLS(config)
	}
	request := (&http.Request{Header: http.Header{}}).WithContext(ctx)
	transport{g.opts}.addHeaders(request)
	for name, values := range request.Header {
		for _, value := range values {
			ctx = metadata.AppendToOutgoingContext(ctx, name, value)
		}
	}
	addresses := manual.NewBuilderWithScheme("a2a")
	addresses.InitialState(resolver.State{Addresses: g.addresses})
	conn, err := grpc.NewClient("a2a:///"+g.base.Host, grpc.WithResolvers(addresses), grpc.WithAuthority(g.base.Host),
		grpc.WithTransportCredentials(security), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(g.opts.MaxAnswerBytes), grpc.ForceCodec(a2awire.ResponseCodec{})))
	return conn, ctx, err
}

func (g grpcChannel) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	conn, ctx, err := g.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Invoke(ctx, method, request, reply, opts...)
}

// NewStream closes the connection when ctx ends.
func (g grpcChannel) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	conn, ctx, err := g.dial(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn.NewStream(ctx, desc, method, opts...)
}

package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

const (
	// initializeVersion is the last protocol version that begins with initialize. Asking for it first saves
	// the probe for a later one, which most servers refuse and some never answer.
	initializeVersion = "2025-11-25"
	// statelessVersion has no initialize: each request says who the client is.
	statelessVersion = "2026-07-28"
)

var (
	clientInfo = &mcp.Implementation{Name: "bridle", Version: "1"}
	// noCapabilities offers no sampling, roots or elicitation.
	noCapabilities struct{}
)

// connect opens a session with whichever generation of the protocol the server speaks.
func (l *Link) connect(ctx context.Context) (*session, error) {
	s, err := l.handshake(ctx, (*session).initialize)
	if refusesInitialize(err) {
		if s, err := l.handshake(ctx, (*session).discover); err == nil {
			return s, nil
		}
	}
	return s, err
}

func refusesInitialize(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.Code == http.StatusBadRequest || status.rpc != nil && status.Code == http.StatusNotFound
	}
	return serverError(err) != nil
}

func (l *Link) handshake(ctx context.Context, negotiate func(*session, *exchange) error) (*session, error) {
	s := &session{
		link: l, cookies: newCookies(), readDone: make(chan struct{}),
		pending: map[jsonrpc.ID]*pendingRequest{}, watched: map[int]*exchange{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	x := newExchange(ctx, l.startTimeout(), 0)
	stop := context.AfterFunc(x.ctx, s.end)
	err := s.open()
	if err == nil {
		err = negotiate(s, x)
	}
	stop()
	s.cookies.sealed.Store(true)
	if err := x.finish(err); err != nil {
		s.close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *session) initialize(x *exchange) error {
	raw, err := s.call(x, "initialize", map[string]any{"protocolVersion": initializeVersion, "clientInfo": clientInfo, "capabilities": noCapabilities})
	if err != nil {
		return err
	}
	var result struct {
		Version string `json:"protocolVersion"`
	}
	if err := decode(raw, &result); err != nil {
		return err
	}
	if !slices.Contains(mcp.SupportedProtocolVersions(), result.Version) {
		return fmt.Errorf("unsupported protocol version: %q", result.Version)
	}
	s.instructions = instructionsIn(raw)
	s.version.Store(&result.Version)
	return s.send(x, &jsonrpc.Request{Method: "notifications/initialized", Params: []byte(`{}`)})
}

func (s *session) discover(x *exchange) error {
	raw, err := s.call(x, "server/discover", &mcp.DiscoverParams{Meta: s.meta()})
	if err != nil {
		return err
	}
	var result struct {
		Versions []string `json:"supportedVersions"`
	}
	if err := decode(raw, &result); err != nil {
		return err
	}
	if !slices.Contains(result.Versions, statelessVersion) {
		return fmt.Errorf("unsupported protocol versions: %q", result.Versions)
	}
	s.instructions = instructionsIn(raw)
	return nil
}

func instructionsIn(result []byte) string {
	return strings.TrimSpace(strings.ToValidUTF8(gjson.GetBytes(result, "instructions").Str, "\uFFFD"))
}

func (s *session) stateless() bool { return s.version.Load() == nil }

// meta returns what every request of the session carries in _meta.
func (s *session) meta() mcp.Meta {
	if !s.stateless() {
		return mcp.Meta{}
	}
	return mcp.Meta{mcp.MetaKeyProtocolVersion: statelessVersion, mcp.MetaKeyClientInfo: clientInfo, mcp.MetaKeyClientCapabilities: noCapabilities}
}

// startTimeout leaves a command the time to install itself, however short its requests must be.
func (l *Link) startTimeout() time.Duration {
	if l.server.Command != "" {
		return max(l.server.Timeout, defaultListTimeout)
	}
	return l.listTimeout()
}

func (l *Link) listTimeout() time.Duration { return cmp.Or(l.server.Timeout, defaultListTimeout) }

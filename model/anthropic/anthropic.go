// Package anthropic speaks Anthropic's Messages API through Anthropic's SDK, as served by Anthropic, Vertex AI,
// Foundry, Ollama, llama.cpp and gateways. Its models make no retries: see providers.New.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	// Version 2 speaks an API version without temperature, top_p and top_k, which kagent's config sets.
	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/signin"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	vertexVersion = "vertex-2023-10-16"
	// defaultMaxTokens is kagent's. The API requires a value.
	defaultMaxTokens = 8192
)

type client struct {
	endpoint         *wire.Endpoint
	path, streamPath string
	options          []option.RequestOption
	settings         sdk.MessageNewParams
	// breakpoint is zero without prompt caching.
	breakpoint sdk.CacheControlEphemeralParam
}

// New returns a model of type anthropic, gemini_anthropic or foundry. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	name := cfg.Model
	if cfg.Type == revision.Foundry {
		name = cmp.Or(cfg.Deployment, name)
	}
	if name == "" {
		return nil, errors.New("the model has no name")
	}
	c := &client{settings: sdk.MessageNewParams{
		Model: name, MaxTokens: int64(cmp.Or(cfg.MaxTokens, defaultMaxTokens)), Temperature: optional(cfg.Temperature), TopP: optional(cfg.TopP),
	}}
	if cfg.TopK != nil {
		c.settings.TopK = sdk.Int(int64(*cfg.TopK))
	}
	if err := c.locate(cfg, opts); err != nil {
		return nil, err
	}
	m := &blocks.Model[wire.JSON]{Dialect: c.dialect(), Name: name, Schema: blocks.ClosedSchema, Exchange: c.exchange}
	if cfg.Type == revision.Anthropic && !strings.Contains(strings.ToLower(name), "claude") {
		// Ollama and llama.cpp accept a schema and ignore it, so their models must be told.
		m.Schema = func(*model.Request) transcript.JSON { return nil }
	}
	// Breakpoints are part of the format, so a gateway's alias for Claude gets them too.
	if wire.Caches(cfg, true) {
		ttl, err := wire.CacheTTL(cfg)
		if err != nil {
			return nil, err
		}
		c.breakpoint = sdk.NewCacheControlEphemeralParam()
		c.breakpoint.TTL = sdk.CacheControlEphemeralTTL(ttl)
	}
	return m, nil
}

func optional(value *float64) param.Opt[float64] {
	if value == nil {
		return param.Opt[float64]{}
	}
	return sdk.Float(*value)
}

// locate does without the SDK's vertex and foundry packages, which look for credentials as soon as they are
// configured, and take none for a single request.
func (c *client) locate(cfg *revision.Model, opts *model.Options) (err error) {
	address, routes := cmp.Or(cfg.BaseURL, "https://api.anthropic.com"), []string{"/messages", "/v1"}
	c.path, c.streamPath = "v1/messages", "v1/messages"
	authorize := wire.KeyOrToken(cfg, wire.KeyHeader(cfg, "X-Api-Key"), signin.Entra(cfg, opts, signin.ClaudeScope))
	switch cfg.Type {
	case revision.Foundry:
		address = cmp.Or(cfg.BaseURL, cfg.Endpoint)
		if address == "" {
			return errors.New("a model of type foundry needs an endpoint")
		}
		routes = append(routes, "/anthropic")
		c.path, c.streamPath = "anthropic/"+c.path, "anthropic/"+c.path
	case revision.AnthropicVertex:
		var resource string
		address, resource, err = signin.LocateVertex(cfg, "anthropic")
		if err != nil {
			return err
		}
		c.path = (&url.URL{Path: "v1/" + resource}).EscapedPath()
		c.path, c.streamPath, authorize = c.path+":rawPredict", c.path+":streamRawPredict", signin.NewGoogleAccount(cfg).Authorize
		c.settings.Model = ""
		c.options = append(c.options, option.WithHeaderDel("Anthropic-Version"), option.WithJSONSet("anthropic_version", vertexVersion))
	}
	c.endpoint, err = wire.NewEndpoint(cfg, opts, authorize, address, routes...)
	if err != nil {
		return err
	}
	// The runtime has its own span for a model call, and decides what that may hold.
	c.options = append(c.options, option.WithBaseURL(c.endpoint.Base()), option.WithMaxRetries(0), option.WithoutOpenTelemetry())
	return nil
}

func (c *client) exchange(ctx context.Context, request *model.Request, turns []blocks.Turn[wire.JSON], draft *blocks.Draft) error {
	path, options := c.path, []option.RequestOption{option.WithHTTPClient(wire.Doer(func(r *http.Request) (*http.Response, error) {
		if err := wire.Extend(r, c.conversation(request, turns)); err != nil {
			return nil, err
		}
		return c.endpoint.Do(r, request.CallerToken)
	}))}
	if request.Stream {
		path, options = c.streamPath, append(options, option.WithJSONSet("stream", true))
	}
	// Not NewClient, which reads the environment. Not Messages.New, which refuses a large max_tokens without a stream.
	var response *http.Response
	if err := (&sdk.Client{Options: c.options}).Post(ctx, path, c.params(request), &response, options...); err != nil {
		return err
	}
	defer response.Body.Close()
	return read(response, draft)
}

package gemini

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/signin"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

const keyHeader = "X-Goog-Api-Key"

// A service is one model on the Gemini API or on Vertex AI.
type service struct {
	endpoint *wire.Endpoint
	vertex   bool
	version  string // of the API. The SDK's default, v1, lacks some models
	resource string // the model's full name
	path     string // escaped, and without the method
}

func locate(cfg *revision.Model, opts *model.Options) (_ *service, err error) {
	if cfg.Model == "" {
		return nil, errors.New("the model has no name")
	}
	// The name becomes part of a path, and the SDK sends one with a stray % to the server's root.
	if strings.ContainsAny(cfg.Model, "%?&") || strings.Contains(cfg.Model, "..") {
		return nil, errors.New(`the name of a Gemini model cannot hold "%", "?", "&" or ".."`)
	}
	s := &service{version: "v1beta", resource: cfg.Model, vertex: cfg.Type == revision.GeminiVertex}
	address := cmp.Or(cfg.BaseURL, "https://generativelanguage.googleapis.com")
	authorize := wire.KeyHeader(cfg, keyHeader)
	switch {
	case s.vertex:
		s.version, authorize = "v1beta1", signin.NewGoogleAccount(cfg).Authorize
		address, s.resource, err = signin.LocateVertex(cfg, "google")
		if err != nil {
			return nil, err
		}
	case !strings.HasPrefix(cfg.Model, "models/") && !strings.HasPrefix(cfg.Model, "tunedModels/"):
		s.resource = "models/" + cfg.Model
	}
	s.path = (&url.URL{Path: "/" + s.version + "/" + s.resource}).EscapedPath()
	s.endpoint, err = wire.NewEndpoint(cfg, opts, authorize, address, "/v1beta", "/v1beta1")
	return s, err
}

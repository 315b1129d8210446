package ollama

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// maxWindow caps the window that is taken from a model, since Ollama allocates all of it: some 4 GB for an 8B model.
	maxWindow   = 32768
	showTimeout = 10 * time.Second
)

// A description is the answer of /api/show.
type description struct {
	// Parameters is the Modelfile's, a name and a value to a line.
	Parameters string                    `json:"parameters"`
	Info       map[string]jsontext.Value `json:"model_info"`
	RemoteHost string                    `json:"remote_host"`
}

// describe asks the server once. If that fails the description is empty, and the chat request reports the cause.
func (s *server) describe(ctx context.Context, callerToken string) *description {
	if known := s.described.Load(); known != nil {
		return known
	}
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	var d description
	err := s.endpoint.Call(ctx, callerToken, "/api/show", wire.Body{wire.Marshal(settings{Model: s.cfg.Model})}, &d)
	// A gateway may not serve the route. A model that is missing may yet be pulled.
	failure, answered := errors.AsType[*model.ProviderError](err)
	noRoute := answered && (failure.Status == http.StatusNotFound || failure.Status == http.StatusMethodNotAllowed) &&
		!strings.Contains(failure.Message, s.cfg.Model)
	if err == nil || noRoute {
		s.described.Store(&d)
	}
	return &d
}

func (d *description) parameter(name string) int {
	for line := range strings.Lines(d.Parameters) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == name {
			return number(fields[1])
		}
	}
	return 0
}

// window returns the Modelfile's window, else the model's own up to maxWindow. It is 0 if that is unknown or not ours to choose.
func (d *description) window() int {
	if d.RemoteHost != "" {
		return 0
	}
	architecture := strings.Trim(string(d.Info["general.architecture"]), `"`)
	return cmp.Or(d.parameter("num_ctx"), min(number(string(d.Info[architecture+".context_length"])), maxWindow))
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // 0 stands for unknown
	return n
}

// sized returns the settings with a window. Ollama's default can be 4,096 tokens, which a few tools fill.
func (s *server) sized(ctx context.Context, callerToken string) settings {
	sized := s.settings
	if sized.Options["num_ctx"] != nil || isCloudModel(s.cfg.Model) {
		return sized
	}
	if window := s.describe(ctx, callerToken).window(); window > 0 {
		sized.Options = maps.Clone(sized.Options)
		sized.Options["num_ctx"] = wire.Marshal(window)
	}
	return sized
}

// windowFilled tells a full window from the output limit, both of which Ollama calls "length".
func (s *server) windowFilled(ctx context.Context, callerToken string, usage transcript.Usage) bool {
	limit := number(string(s.settings.Options["num_predict"]))
	if limit == 0 {
		limit = s.describe(ctx, callerToken).parameter("num_predict")
	}
	return usage.Output > 0 && (limit <= 0 || usage.Output < limit) && !isCloudModel(s.cfg.Model)
}

func isCloudModel(name string) bool {
	return strings.HasSuffix(name, "-cloud") || strings.HasSuffix(name, ":cloud")
}

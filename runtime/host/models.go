package host

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

func (h *Host) wireModels(options *runtime.Options) (err error) {
	o := &h.opts
	o.Providers.Logger, o.Providers.Env = h.logger, o.Env
	if o.Models == nil {
		o.Models = func(config *revision.Model) (model.Model, error) { return providers.New(config, &o.Providers) }
	}
	options.Models = o.Models
	options.Fallback, err = h.fallbackModel()
	return err
}

func (h *Host) newEmbedder(config *revision.Model) (model.Embedder, error) {
	return providers.NewEmbedder(config, &h.opts.Providers)
}

func (h *Host) fallbackModel() (model.Model, error) {
	f := h.opts.Fallback
	if f.Model == nil {
		if f.URL+f.APIKey != "" {
			return nil, errors.New("BRIDLE_FALLBACK_URL and BRIDLE_FALLBACK_API_KEY need BRIDLE_FALLBACK_MODEL")
		}
		return nil, nil
	}
	config := *f.Model
	config.APIKey = cmp.Or(f.APIKey, config.APIKey)
	if f.URL != "" {
		config.SetAddress(f.URL)
	}
	if config.Type == revision.AzureOpenAI || config.Type == revision.Foundry {
		config.Deployment = cmp.Or(config.Deployment, config.Model)
	}
	config.FillFromEnv(h.opts.Env)
	fallback, err := h.opts.Models(&config)
	if err != nil {
		return nil, fmt.Errorf("BRIDLE_FALLBACK_MODEL: %w", err)
	}
	return fallback, nil
}

// checkFallback keeps the provider's usual variable, when it is an agent's key for a gateway, from the provider's own host.
func (h *Host) checkFallback(rev *revision.Revision) error {
	f := h.opts.Fallback
	if f.Model == nil || f.URL+f.APIKey != "" || f.Model.Type == revision.Ollama {
		return nil
	}
	for agent := range rev.Config.All() {
		if m := agent.Model; m.Type == f.Model.Type && m.BaseURL != "" && !m.IgnoreEnv && !m.APIKeyPassthrough {
			return fmt.Errorf("BRIDLE_FALLBACK_MODEL would bypass the gateway of %s with that gateway's key; set BRIDLE_FALLBACK_URL, or BRIDLE_FALLBACK_API_KEY for the provider's own host", rev.ID())
		}
	}
	return nil
}

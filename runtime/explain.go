package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// explain says in one sentence which model failed, where and why, and what to do. Every surface shows it as it is.
func (a *agentRun) explain(config *revision.Model, err error) *failure {
	who := "model " + config.Model
	if name := config.Source.ModelConfig; name != "" {
		who += " of ModelConfig " + name
	}
	cause := strings.TrimRight(err.Error(), ". ")
	if address := cmp.Or(model.AddressOf(err), httpx.RedactURL(config.Address())); !strings.Contains(cause, address) {
		who += " at " + address
	}
	if advice := a.advice(config, err); advice != "" {
		cause += "; " + advice
	}
	reason := transcript.ReasonModel
	if isRefusal(err) {
		reason = transcript.ReasonRejected
	}
	return &failure{reason, a.explainRetired(config, fmt.Errorf("%s failed: %s", who, cause)).Error()}
}

func (a *agentRun) advice(config *revision.Model, err error) string {
	_, answered := errors.AsType[*model.ProviderError](err)
	lost, unreachable := errors.AsType[*model.ConnectionError](err)
	switch {
	case unreachable:
		return lost.Advice()
	case errors.Is(err, model.ErrUnauthorized):
		return a.keyAdvice(config)
	case errors.Is(err, model.ErrQuota):
		return "add credit to the account or raise its limit"
	case errors.Is(err, model.ErrNotFound) && config.Type == revision.Ollama:
		return fmt.Sprintf(`check the address and the model's name, or run "ollama pull %s"`, config.Model)
	case errors.Is(err, model.ErrNotFound):
		return "check the address and the model's name"
	case errors.Is(err, model.ErrNoToolSupport), errors.Is(err, model.ErrPrintedCall), errors.Is(err, model.ErrDroppedCall):
		return "choose a model that can call tools, or turn tool calling on in its server"
	case errors.Is(err, model.ErrContextOverflow) && config.Type == revision.Ollama:
		return "send a shorter message, or raise the option num_ctx"
	case errors.Is(err, model.ErrContextOverflow):
		return "send a shorter message, or choose a model with a larger context"
	case errors.Is(err, model.ErrRejected):
		return "change the message, or the setting or tool that the provider names"
	case errors.Is(err, model.ErrTimeout):
		return "send the message again, or raise the model's timeout"
	case answered, errors.Is(err, model.ErrCutShort):
		return "if that names a setting, change it, and otherwise send the message again later"
	}
	return ""
}

// keyAdvice names the place that a model's key came from, or should have.
func (a *agentRun) keyAdvice(config *revision.Model) string {
	usual := config.Type.KeyVariable()
	if config.APIKeyPassthrough {
		return "check the caller's bearer token, which is passed on as the key"
	}
	for _, variable := range append(a.turn.compiled.current.Config.Variables(), usual, "GEMINI_API_KEY") {
		if config.APIKey != "" && config.APIKey == strings.TrimSpace(a.turn.rt.opts.Env.Get(variable)) {
			return "check the key in " + variable
		}
	}
	switch {
	case config.Source.Secret != "":
		return "check the key in Secret " + config.Source.Secret
	case config.APIKey != "" || len(config.Headers) > 0 || usual == "":
		return "check the model's credentials"
	case config.IgnoreEnv:
		return "give it a key with apiKeySecret"
	}
	return "check the model's credentials, or set " + usual
}

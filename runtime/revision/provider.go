package revision

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/internal/textx"
)

// Providers lists the providers that kagent compiles.
func Providers() []Provider {
	return []Provider{OpenAI, Anthropic, AzureOpenAI, Gemini, GeminiVertex, AnthropicVertex, Ollama, Bedrock, Foundry, SAPAICore, Mistral}
}

// ManifestName returns what a ModelConfig calls the provider.
func (p Provider) ManifestName() string {
	names := []string{"OpenAI", "Anthropic", "AzureOpenAI", "Gemini", "GeminiVertexAI", "AnthropicVertexAI", "Ollama", "Bedrock", "Foundry", "SAPAICore", "Mistral"}
	if i := slices.Index(Providers(), p); i >= 0 {
		return names[i]
	}
	return ""
}

// ParseProvider reads a provider's name as a config or a ModelConfig spells it, in any case.
func ParseProvider(name string) (Provider, error) {
	var known []string
	for _, p := range Providers() {
		if strings.EqualFold(strings.ReplaceAll(name, "-", "_"), string(p)) || strings.EqualFold(name, p.ManifestName()) {
			return p, nil
		}
		known = append(known, string(p))
	}
	return "", fmt.Errorf("unknown provider %.64q%s; the providers are %s", name, textx.Hint(name, known), strings.Join(known, ", "))
}

// ParseModel reads PROVIDER/MODEL, such as "ollama/qwen3:8b". The model's name may hold more slashes.
func ParseModel(text string) (*Model, error) {
	name, model, _ := strings.Cut(text, "/")
	if model == "" {
		return nil, fmt.Errorf("model %q is not PROVIDER/MODEL, such as ollama/qwen3:8b or openai/%s", text, modelnames.OpenAI)
	}
	provider, err := ParseProvider(name)
	if err != nil {
		return nil, err
	}
	return &Model{Type: provider, Model: model}, nil
}

// Address returns where the model is served, or "" for its provider's own host.
func (m *Model) Address() string { return cmp.Or(m.BaseURL, m.Endpoint) }

// SetAddress puts an address in the field that the model's provider reads.
func (m *Model) SetAddress(address string) {
	if m.Type == AzureOpenAI || m.Type == Foundry {
		m.Endpoint = address
	} else {
		m.BaseURL = address
	}
}

// Rename asks for another model of the same server.
func (m *Model) Rename(model string) {
	m.Model = model
	if m.Deployment != "" {
		m.Deployment = model
	}
}

// KeyVariable returns the variable that usually holds the provider's API key, or "" if it takes none.
func (p Provider) KeyVariable() string {
	switch p {
	case Gemini:
		return "GOOGLE_API_KEY"
	case Bedrock:
		return "AWS_BEARER_TOKEN_BEDROCK"
	case OpenAI, Anthropic, AzureOpenAI, Ollama, Foundry, Mistral:
		return strings.ToUpper(string(p)) + "_API_KEY"
	}
	return ""
}

// FillFromEnv sets what is empty in m from the provider's usual variables, unless m.IgnoreEnv is set.
// Resolve does this for every model of a revision.
func (m *Model) FillFromEnv(env Env) {
	if m.IgnoreEnv {
		return
	}
	fill := func(field *string, names ...string) {
		for _, name := range names {
			if *field == "" && name != "" {
				*field = strings.TrimSpace(env.Get(name))
			}
		}
	}
	if !m.APIKeyPassthrough && !m.hasCredential() {
		fill(&m.APIKey, m.Type.KeyVariable())
		switch {
		case m.Type == Gemini:
			fill(&m.APIKey, "GEMINI_API_KEY")
		case m.Type == AzureOpenAI:
			fill(&m.AzureADToken, "AZURE_AD_TOKEN")
		case m.Type == Bedrock && m.APIKey == "":
			fill(&m.AWSAccessKeyID, "AWS_ACCESS_KEY_ID")
			fill(&m.AWSSecretKey, "AWS_SECRET_ACCESS_KEY")
			fill(&m.AWSSessionToken, "AWS_SESSION_TOKEN")
		case m.Type == SAPAICore:
			fill(&m.ClientID, "SAP_AI_CORE_CLIENT_ID")
			fill(&m.ClientSecret, "SAP_AI_CORE_CLIENT_SECRET")
		}
	}
	switch m.Type {
	case OpenAI:
		fill(&m.Organization, "OPENAI_ORGANIZATION")
	case AzureOpenAI:
		fill(&m.Endpoint, "AZURE_OPENAI_ENDPOINT")
		fill(&m.APIVersion, "OPENAI_API_VERSION")
	case Foundry:
		fill(&m.Endpoint, "FOUNDRY_ENDPOINT")
		fill(&m.Deployment, "FOUNDRY_DEPLOYMENT")
		fill(&m.APIVersion, "FOUNDRY_API_VERSION")
	case GeminiVertex, AnthropicVertex:
		fill(&m.Project, "GOOGLE_CLOUD_PROJECT")
		fill(&m.Location, "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION")
	case Bedrock:
		fill(&m.Region, "AWS_REGION", "AWS_DEFAULT_REGION")
	case Ollama:
		fill(&m.BaseURL, "OLLAMA_API_BASE")
	}
}

type credentialField struct {
	key   string
	value *string
}

func (m *Model) credentials() []credentialField {
	return []credentialField{
		{"api_key", &m.APIKey}, {"azure_ad_token", &m.AzureADToken}, {"google_credentials", &m.GoogleKeyJSON},
		{"aws_access_key_id", &m.AWSAccessKeyID}, {"aws_secret_access_key", &m.AWSSecretKey},
		{"aws_session_token", &m.AWSSessionToken}, {"client_id", &m.ClientID}, {"client_secret", &m.ClientSecret},
	}
}

func (m *Model) hasCredential() bool {
	return m.TokenExchange != TokenExchange{} ||
		slices.ContainsFunc(m.credentials(), func(field credentialField) bool { return *field.value != "" })
}

package revision

import "encoding/json"

// A Provider is the "type" of a model in kagent's config.
type Provider string

// The providers that kagent compiles.
const (
	OpenAI          Provider = "openai"
	Anthropic       Provider = "anthropic"
	AzureOpenAI     Provider = "azure_openai"
	Gemini          Provider = "gemini"
	GeminiVertex    Provider = "gemini_vertex_ai"
	AnthropicVertex Provider = "gemini_anthropic"
	Ollama          Provider = "ollama"
	Bedrock         Provider = "bedrock"
	Foundry         Provider = "foundry"
	SAPAICore       Provider = "sap_ai_core"
	Mistral         Provider = "mistral"
)

// A Model is the settings of one model. Each provider reads its own fields. Nil and zero mean "do not send".
type Model struct {
	Type              Provider          `json:"type"`
	Model             string            `json:"model"`
	Headers           map[string]string `json:"headers,omitzero"`
	APIKeyPassthrough bool              `json:"api_key_passthrough,omitzero"`
	TLS

	BaseURL    string `json:"base_url,omitzero"` // ours for Ollama, Gemini, Vertex and Bedrock
	APIFormat  string `json:"api_format,omitzero"`
	Endpoint   string `json:"endpoint,omitzero"`
	Deployment string `json:"deployment,omitzero"`
	APIVersion string `json:"api_version,omitzero"`

	Temperature         *float64          `json:"temperature,omitzero"`
	TopP                *float64          `json:"top_p,omitzero"`
	TopK                *int              `json:"top_k,omitzero"`
	FrequencyPenalty    *float64          `json:"frequency_penalty,omitzero"`
	PresencePenalty     *float64          `json:"presence_penalty,omitzero"`
	MaxTokens           int               `json:"max_tokens,omitzero"`
	MaxCompletionTokens int               `json:"max_completion_tokens,omitzero"`
	MaxOutputTokens     int               `json:"max_output_tokens,omitzero"`
	N                   int               `json:"n,omitzero"`
	Seed                *int64            `json:"seed,omitzero"`
	ReasoningEffort     string            `json:"reasoning_effort,omitzero"`
	Options             map[string]string `json:"options,omitzero"`
	PromptCaching       *bool             `json:"prompt_caching,omitzero"` // nil means wherever it pays
	CacheTTL            string            `json:"cache_ttl,omitzero"`

	// StrictOutput says whether OpenAI's formats mark an output schema as strict. Nil does if the schema allows it.
	StrictOutput *bool `json:"strict_output_schema,omitzero"`

	// Timeouts are whole seconds.
	Timeout        int `json:"timeout,omitzero"`
	ReadTimeout    int `json:"read_timeout,omitzero"`
	ConnectTimeout int `json:"connect_timeout,omitzero"`

	Region           string          `json:"region,omitzero"`
	AdditionalFields json.RawMessage `json:"additional_model_request_fields,omitzero"`
	Guardrail        *Guardrail      `json:"guardrail,omitzero"`
	ResourceGroup    string          `json:"resource_group,omitzero"`
	AuthURL          string          `json:"auth_url,omitzero"`
	TokenExchange    TokenExchange   `json:"token_exchange,omitzero"`

	// IgnoreEnv is ours. It marks an address that a manifest chose, to which the provider's usual variables
	// and other credentials of the machine must not go.
	IgnoreEnv bool `json:"ignore_env,omitzero"`

	// Source is ours, for error messages. It is neither stored nor part of the digest.
	Source ModelSource `json:"-"`

	// The rest is ours. kagent passes these as environment variables, from which Resolve fills them in.
	APIKey          string `json:"api_key,omitzero"`
	Organization    string `json:"organization,omitzero"`
	AzureADToken    string `json:"azure_ad_token,omitzero"`
	Project         string `json:"project,omitzero"`
	Location        string `json:"location,omitzero"`
	GoogleKeyJSON   string `json:"google_credentials,omitzero"`
	AWSAccessKeyID  string `json:"aws_access_key_id,omitzero"`
	AWSSecretKey    string `json:"aws_secret_access_key,omitzero"`
	AWSSessionToken string `json:"aws_session_token,omitzero"`
	ClientID        string `json:"client_id,omitzero"`
	ClientSecret    string `json:"client_secret,omitzero"`
}

// A ModelSource names the resources that a model was compiled from, as namespace/name. Either may be empty.
type ModelSource struct{ ModelConfig, Secret string }

// GDCHServiceAccount is the one type of TokenExchange that kagent has.
const GDCHServiceAccount = "GDCHServiceAccount"

// A TokenExchange gets an OpenAI model a bearer token in place of a key. The zero value is none.
type TokenExchange struct {
	Type string      `json:"type"`
	GDCH GDCHAccount `json:"gdch_service_account,omitzero"`
}

// A GDCHAccount is a service account of Google Distributed Cloud. Its key is the model's GoogleKeyJSON,
// or else the file at KeyPath.
type GDCHAccount struct {
	KeyPath  string `json:"service_account_path,omitzero"`
	Audience string `json:"audience"`
}

// A Guardrail is a Bedrock guardrail.
type Guardrail struct {
	Identifier string `json:"identifier"`
	Version    string `json:"version"`
	Trace      string `json:"trace,omitzero"`
}

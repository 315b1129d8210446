package manifest

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

func (m *modelConfig) provider() revision.Provider {
	provider, _ := revision.ParseProvider(cmp.Or(m.Provider, "OpenAI")) // the enum has reported any other
	return provider
}

// isFor counts a misspelled provider too, so that a slip does not drop the model's address.
func (m *modelConfig) isFor(provider revision.Provider) bool {
	return m.provider() == provider || m.provider() == "" && textx.Nearest(m.Provider, []string{provider.ManifestName()}) != ""
}

// block returns the settings of a provider.
func (m *modelConfig) block(provider revision.Provider) (name string, value yamlfile.Value) {
	name = provider.ManifestName()
	if provider == revision.SAPAICore {
		name = "sapAICore"
	} else if name != "" {
		name = strings.ToLower(name[:1]) + name[1:]
	}
	return name, m.Field(name)
}

func (m *modelConfig) lint(l *linter) {
	provider := m.provider()
	if provider == "" {
		return
	}
	for _, other := range revision.Providers() {
		if name, block := m.block(other); other != provider && block.Exists() {
			// Running on would send the key to a provider that the author did not mean.
			l.fail(block, "%s is set, but the provider is %s; set provider: %s", name, provider.ManifestName(), other.ManifestName())
		}
	}
	name, block := m.block(provider)
	switch provider {
	case revision.AzureOpenAI, revision.GeminiVertex, revision.AnthropicVertex, revision.Bedrock, revision.Foundry, revision.SAPAICore:
		if !block.Exists() {
			l.fail(m.Value, "provider %s needs spec.%s", m.Provider, name)
		}
	}
	if provider == revision.Foundry && block.Exists() {
		l.exactlyOne(block, "endpoint", "endpointFrom")
	}
	// These become part of a host name, to which the machine's cloud credentials go.
	for _, field := range []string{"region", "location"} {
		if text := block.Field(field).Scalar(); strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			l.fail(block.Field(field), "%s.%s may hold only small letters, digits and dashes", name, field)
		}
	}
	if m.APIKeySecret != "" && m.APIKeySecretKey == "" && provider != revision.Bedrock && provider != revision.SAPAICore {
		l.fail(m.Field("apiKeySecret"), "apiKeySecret needs apiKeySecretKey")
	} else if m.APIKeySecret == "" && m.APIKeySecretKey != "" {
		l.invalid(m.Field("apiKeySecretKey"), "apiKeySecretKey needs apiKeySecret")
	}
	m.lintSignIn(l, provider)
	l.atMostOne(block, "maxTokens", "maxCompletionTokens")
	l.plainText(block.Field("azureAdToken"), "azureAdToken")
	l.pastedKey(m.Value, "apiKeySecret")
	l.pastedKey(m.Value, "apiKeySecretKey")
	l.pastedKey(m.Value, "apiKey")
	l.url(block.Field(firstSet(block, "baseUrl", "host", "azureEndpoint", "endpoint")))
	l.tls(m.TLS)
	for header, value := range m.Field("defaultHeaders").Fields() {
		l.header(header, value)
	}
}

func (m *modelConfig) lintSignIn(l *linter, provider revision.Provider) {
	google := strings.HasPrefix(string(provider), "gemini")
	switch provider {
	case revision.Bedrock:
		l.needs(m.APIKeySecret, provider.KeyVariable(), "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
	case revision.SAPAICore:
		l.needs(m.APIKeySecret, "client_id", "client_secret")
	default:
		l.needs(m.APIKeySecret, m.APIKeySecretKey)
	}
	m.lintAuth(l, m.Value, "apiKeySecret")
	l.outdated(m.Value, "apiKeyPassthrough", "write tokenPassthrough: true, or remove it if it is false")
	l.outdated(m.Field("openAI"), "tokenExchange", "sign in with apiKeySecret, tokenPassthrough or actorJwt")
	if m.APIKeyPassthrough && (m.APIKeySecret != "" || m.ActorJWT != nil || google) {
		l.fail(m.Field("apiKeyPassthrough"), "apiKeyPassthrough cannot be used with apiKeySecret, actorJwt, Gemini or Vertex AI")
	}
	if m.TokenPassthrough && google {
		l.fail(m.Field("tokenPassthrough"), "tokenPassthrough cannot be used with Gemini or Vertex AI")
	}
	if m.ActorJWT != nil && (google || provider == revision.Bedrock || provider == revision.Ollama || provider == revision.SAPAICore) {
		l.fail(m.ActorJWT.Value, "actorJwt cannot be used with provider %s", m.Provider)
	}
	if m.OpenAI != nil && m.OpenAI.TokenExchange != nil && m.APIKeySecret == "" {
		l.fail(m.OpenAI.TokenExchange.Value, "tokenExchange needs the service account's key in apiKeySecret")
	}
}

func (m *modelConfig) streams() bool { return m == nil || *cmp.Or(m.Stream, new(true)) }

// referredModel compiles the ModelConfig that from refers to, as the model of override if that is set.
// flag is what can stand in for an absent one, if anything.
func (c *compilation) referredModel(from *resource, ref *objectRef, override *revision.Model, flag string) (m *revision.Model, stream bool) {
	if c.toolsOnly {
		return &revision.Model{}, false
	}
	k, at := ref.key(kindModelConfig, from.namespace), ref.Field("name")
	r, given := c.get(k), c.url(k)
	if c.hiding(k) != nil { // get has reported the cause
		return nil, false
	}
	if k.namespace != from.namespace && !from.isV3() {
		c.fail(ResolvedRefs, at, "%s may not use %s from another namespace", from, k)
		return nil, false
	}
	var spec *modelConfig
	if r != nil {
		spec, _ = r.spec.(*modelConfig)
	}
	stream = spec.streams()
	switch {
	case override != nil && (spec == nil || !spec.isFor(override.Type)):
		// Nothing that was meant for another provider carries over, least of all its key.
		m = new(*override)
		if r == nil && given == "" {
			c.warnOfNearModel(at, k)
		}
	case r != nil:
		if !c.use(r) {
			return nil, false
		}
		c.checkReference(from, at, r, spec.AllowedNamespaces)
		return c.declaredModel(r, spec, override), stream
	case given != "" && flag != "":
		m = &revision.Model{Type: revision.OpenAI, Model: modelnames.OpenAISmall}
		c.warn(ResolvedRefs, at, "%s is not in the manifests, so openai/%s is asked for at its --url; choose another with --model PROVIDER/MODEL", k, modelnames.OpenAISmall)
	case c.options.Mode == Lenient:
		return &revision.Model{Type: revision.OpenAI, Model: "absent", BaseURL: AbsentURL, IgnoreEnv: true}, stream
	default:
		c.missing(from, at, k, flag)
		return nil, false
	}
	m.SetAddress(given)
	c.requireUsualKey(at, k, m)
	return m, stream
}

// warnOfNearModel is for an absent ModelConfig that --model stands in for, and whose name may be a slip.
func (c *compilation) warnOfNearModel(at yamlfile.Value, k key) {
	if hint := c.hint(k); hint != "" {
		c.warn(ResolvedRefs, at, "%s is not in the manifests%s, so --model runs without its address and key", k, hint)
	}
}

// followGateway sends a model of --model that has no address to the --url of another one. The provider's usual
// variable then holds the gateway's key, and the provider's own host is not what the user chose.
// So an embedding model follows too if it would send that key, and its own --url is never the gateway.
func (c *compilation) followGateway(config *revision.Agent) {
	if c.Set.model == nil {
		return
	}
	var gateway string
	var unplaced []*revision.Model
	for agent := range config.All() {
		for _, m := range agent.Models() {
			variable, _ := revision.Referent(m.APIKey)
			hasOwnKey := c.secrets[variable].value != "" || m.APIKeyPassthrough
			embeds := agent.Memory != nil && m == agent.Memory.Embedding
			switch address := m.Address(); {
			case address == "" && !m.IgnoreEnv && !hasOwnKey && m.Type == c.Set.model.Type:
				unplaced = append(unplaced, m)
			case gateway == "" && !embeds && slices.Contains(slices.Collect(maps.Values(c.options.URLs)), address):
				gateway = address
			}
		}
	}
	for _, m := range unplaced {
		m.SetAddress(gateway)
	}
}

func (c *compilation) declaredModel(r *resource, spec *modelConfig, override *revision.Model) *revision.Model {
	m := spec.settings()
	m.TLS = c.tls(r, spec.TLS)
	m.Source.ModelConfig = r.namespace + "/" + r.name
	if override != nil {
		m.Rename(override.Model)
	}
	_, block := spec.block(m.Type)
	address, given := m.Address(), c.url(r.key)
	if spec.Foundry != nil && spec.Foundry.EndpointFrom != nil && given == "" {
		address = strings.TrimSpace(c.text(r, kindConfigMap, spec.Foundry.EndpointFrom))
	}
	if address != "" || given != "" {
		address = c.address(r, block.Field(firstSet(block, "baseUrl", "host", "azureEndpoint", "endpoint")), address)
	}
	m.SetAddress(address)
	m.IgnoreEnv = given == "" && address != "" && !isProvidersOwn(m.Type, address) || m.AuthURL != ""
	if m.InsecureSkipVerify || m.CACertPEM != "" {
		m.IgnoreEnv = m.IgnoreEnv || given == "" // the manifest chose who may answer for the host
	}
	if spec.ActorJWT != nil {
		m.IgnoreEnv = m.IgnoreEnv || given == "" // the manifest chose another identity than this machine's
		c.warnOfActorJWT(r, spec.ActorJWT)
	}
	if spec.APIKeySecret != "" {
		m.Source.Secret = r.namespace + "/" + spec.APIKeySecret
		c.credentials(r, spec, m)
	} else {
		c.requireUsualKey(spec.Value, r.key, m)
	}
	return m
}

func isProvidersOwn(provider revision.Provider, address string) bool {
	host := map[revision.Provider]string{
		revision.OpenAI: "api.openai.com", revision.Anthropic: "api.anthropic.com", revision.Mistral: "api.mistral.ai", revision.Ollama: "ollama.com",
		revision.Gemini: "generativelanguage.googleapis.com",
	}[provider]
	parsed, err := url.Parse(address)
	return err == nil && parsed.Scheme == "https" && host != "" && strings.EqualFold(strings.TrimSuffix(parsed.Host, ":443"), host)
}

func (c *compilation) hasUsualKey(m *revision.Model) bool {
	usual := revision.Model{Type: m.Type, IgnoreEnv: m.IgnoreEnv}
	usual.FillFromEnv(c.options.Env)
	return usual.APIKey != ""
}

// requireUsualKey reports a model that has no Secret, at a provider's own host that answers nobody without a key.
func (c *compilation) requireUsualKey(at yamlfile.Value, k key, m *revision.Model) {
	hosted := m.Type == revision.OpenAI || m.Type == revision.Anthropic || m.Type == revision.Gemini || m.Type == revision.Mistral
	if hosted && c.options.Mode == Run && m.BaseURL == "" && !m.APIKeyPassthrough && len(m.Headers) == 0 && !m.IgnoreEnv && !c.hasUsualKey(m) {
		c.fail(ResolvedRefs, at, "%s has no key for %s; set %s, or pass --url %s=URL for a server that needs none", k, m.Type, m.Type.KeyVariable(), k.name)
	}
}

func (c *compilation) credentials(r *resource, spec *modelConfig, m *revision.Model) {
	at, k, field := spec.Field("apiKeySecret"), key{kindSecret, r.namespace, spec.APIKeySecret}, spec.APIKeySecretKey
	ifGiven := func(field string) string { return c.refer(k, field, true) }
	optional := func(field, consequence string) string { return c.optionalSecret(r, at, k, field, consequence) }
	const ambient = "this machine's own cloud credentials are used"
	switch usual := m.Type.KeyVariable(); {
	case spec.OpenAI != nil && spec.OpenAI.TokenExchange != nil:
		if !c.hasSecret(k, field) && c.url(r.key) != "" {
			c.doWithout(r, at, k, field, "no token is asked for")
			return
		}
		// The key is a value and never a path, so a manifest names no file of this machine.
		m.GoogleKeyJSON = c.secret(r, at, k.name, field, "")
		m.TokenExchange.Type, m.TokenExchange.GDCH.Audience = revision.GDCHServiceAccount, spec.OpenAI.TokenExchange.GDCH.Audience
	case m.Type == revision.GeminiVertex || m.Type == revision.AnthropicVertex:
		m.GoogleKeyJSON = optional(field, ambient)
	case m.Type == revision.Bedrock:
		m.APIKey, m.AWSAccessKeyID = ifGiven(usual), ifGiven("AWS_ACCESS_KEY_ID")
		m.AWSSecretKey, m.AWSSessionToken = ifGiven("AWS_SECRET_ACCESS_KEY"), ifGiven("AWS_SESSION_TOKEN")
		if !c.hasSecret(k, "AWS_ACCESS_KEY_ID") {
			optional(usual, ambient)
		}
	case m.Type == revision.SAPAICore:
		m.ClientID, m.ClientSecret = c.secret(r, at, k.name, "client_id", ""), c.secret(r, at, k.name, "client_secret", "")
	case c.hasSecret(k, field) || c.hasUsualKey(m):
		m.APIKey = c.refer(k, field, false)
	case m.Type == revision.Ollama || c.url(r.key) != "":
		m.APIKey = optional(field, "no key is sent")
	case m.IgnoreEnv:
		m.APIKey = c.secret(r, at, k.name, field, " ("+usual+" is not sent to an address that a manifest chose, only to one given with --url "+r.name+"=URL)")
	default:
		m.APIKey = c.secret(r, at, k.name, field, " or "+usual)
	}
}

// settings returns all of the model that refers to no other resource.
func (m *modelConfig) settings() *revision.Model {
	out := &revision.Model{Type: m.provider(), Model: m.Model, Headers: maps.Clone(m.DefaultHeaders), APIKeyPassthrough: m.APIKeyPassthrough || m.TokenPassthrough}
	sample := func(s sampling) { out.Temperature, out.TopP, out.MaxTokens = s.Temperature, s.TopP, s.MaxTokens }
	switch {
	case m.OpenAI != nil:
		b := m.OpenAI
		sample(b.sampling)
		out.BaseURL, out.Organization, out.APIFormat, out.Timeout = b.BaseURL, b.Organization, b.APIFormat, b.Timeout
		out.FrequencyPenalty, out.PresencePenalty, out.Seed, out.N = b.FrequencyPenalty, b.PresencePenalty, b.Seed, b.N
		out.MaxCompletionTokens, out.ReasoningEffort = b.MaxCompletionTokens, b.ReasoningEffort
	case m.Anthropic != nil:
		b := m.Anthropic
		sample(b.sampling)
		out.BaseURL, out.TopK, out.Timeout, out.PromptCaching, out.CacheTTL = b.BaseURL, b.TopK, b.Timeout, b.PromptCaching, b.CacheTTL
	case m.Mistral != nil:
		sample(m.Mistral.sampling)
		out.BaseURL, out.Timeout = m.Mistral.BaseURL, m.Mistral.Timeout
	case m.AzureOpenAI != nil:
		b := m.AzureOpenAI
		sample(b.sampling)
		out.Model = cmp.Or(b.Deployment, m.Model)
		out.Endpoint, out.Deployment, out.APIVersion, out.AzureADToken, out.APIFormat = b.Endpoint, out.Model, b.APIVersion, b.ADToken, b.APIFormat
	case m.Ollama != nil:
		out.BaseURL, out.Options = m.Ollama.Host, m.Ollama.Options
		if out.BaseURL != "" && !strings.Contains(out.BaseURL, "://") {
			out.BaseURL = "http://" + out.BaseURL
		}
	case m.Gemini != nil:
		out.BaseURL, out.MaxOutputTokens = m.Gemini.BaseURL, m.Gemini.MaxOutputTokens
	case m.GeminiVertex != nil:
		out.Project, out.Location, out.MaxOutputTokens = m.GeminiVertex.ProjectID, m.GeminiVertex.Location, m.GeminiVertex.MaxOutputTokens
	case m.AnthropicVertex != nil:
		out.Project, out.Location, out.MaxTokens = m.AnthropicVertex.ProjectID, m.AnthropicVertex.Location, m.AnthropicVertex.MaxTokens
	case m.Bedrock != nil:
		b := m.Bedrock
		out.Region, out.AdditionalFields, out.Guardrail = b.Region, b.AdditionalFields, (*revision.Guardrail)(b.Guardrail)
		out.PromptCaching, out.CacheTTL, out.ReadTimeout, out.ConnectTimeout = b.PromptCaching, b.CacheTTL, b.ReadTimeout, b.ConnectTimeout
	case m.Foundry != nil:
		b := m.Foundry
		out.Endpoint, out.Deployment, out.APIVersion, out.APIFormat = b.Endpoint, b.Deployment, cmp.Or(b.APIVersion, "2024-10-21"), strings.ToLower(b.APIFormat)
	case m.SAPAICore != nil:
		out.BaseURL, out.ResourceGroup, out.AuthURL = m.SAPAICore.BaseURL, cmp.Or(m.SAPAICore.ResourceGroup, "default"), m.SAPAICore.AuthURL
	}
	return out
}

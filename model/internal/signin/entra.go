package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
)

// The scopes of Azure's OpenAI routes, and of Claude on Foundry.
const (
	OpenAIScope = "https://cognitiveservices.azure.com/.default"
	ClaudeScope = "https://ai.azure.com/.default"
)

// Entra returns what gives a model without a key its bearer token: the one in its config, else that of the machine's
// client secret, else that of the pod's workload identity, else none. It does no I/O.
func Entra(cfg *revision.Model, opts *model.Options, scope string) func(context.Context) (string, error) {
	env, fixed := cmp.Or(opts, &model.Options{}).Env, strings.TrimSpace(cfg.AzureADToken)
	secret, file := strings.TrimSpace(env.Get("AZURE_CLIENT_SECRET")), env.Get("AZURE_FEDERATED_TOKEN_FILE")
	if fixed != "" || secret+file == "" || !mayUseIdentity(cfg) {
		return func(context.Context) (string, error) { return fixed, nil }
	}
	login := &Login{Service: "Microsoft Entra", Grant: ClientCredentials(func() (*clientcredentials.Config, error) {
		client, tenant := strings.TrimSpace(env.Get("AZURE_CLIENT_ID")), strings.TrimSpace(env.Get("AZURE_TENANT_ID"))
		if client == "" || tenant == "" {
			return nil, errors.New("a client secret or workload identity needs AZURE_CLIENT_ID and AZURE_TENANT_ID")
		}
		authority := strings.TrimSuffix(cmp.Or(env.Get("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
		config := &clientcredentials.Config{
			ClientID: client, ClientSecret: secret, Scopes: []string{scope}, AuthStyle: oauth2.AuthStyleInParams,
			TokenURL: authority + "/" + url.PathEscape(tenant) + "/oauth2/v2.0/token",
		}
		if secret != "" {
			return config, nil
		}
		assertion, err := os.ReadFile(file) // each time, because the kubelet rotates it
		if err != nil {
			return nil, fmt.Errorf("AZURE_FEDERATED_TOKEN_FILE: %w", err)
		}
		config.EndpointParams = url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {strings.TrimSpace(string(assertion))},
		}
		return config, nil
	})}
	return login.Token
}

// mayUseIdentity keeps the machine's token from models that sign in otherwise, and from an address that a manifest
// chose, unless only Microsoft can answer there.
func mayUseIdentity(cfg *revision.Model) bool {
	if cfg.Type != revision.AzureOpenAI && cfg.Type != revision.Foundry {
		return false
	}
	for name := range cfg.Headers {
		if slices.Contains([]string{"authorization", "api-key", "x-api-key"}, strings.ToLower(name)) {
			return false
		}
	}
	if !cfg.IgnoreEnv {
		return true
	}
	address, err := url.Parse(cmp.Or(cfg.BaseURL, cfg.Endpoint))
	if err != nil || address.Scheme != "https" || cfg.TLS != (revision.TLS{}) {
		return false
	}
	_, domain, _ := strings.Cut(strings.ToLower(address.Hostname()), ".")
	return slices.Contains([]string{"openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"}, domain)
}

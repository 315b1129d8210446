package signin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/oauth2"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
)

// The scopes of Azure's OpenAI routes, and of Claude on Foundry.
const (
	OpenAIScope = "https://cognitiveservices.azure.com/.default"
	ClaudeScope = "https://ai.azure.com/.default"
)

// Entra returns what gives a model without a key its bearer token: the one in its config, else that of the identity
// that the environment names, else that of the machine's own, else none. It does no I/O.
func Entra(cfg *revision.Model, opts *model.Options, scope string) func(context.Context) (string, error) {
	env, fixed := cmp.Or(opts, &model.Options{}).Env, strings.TrimSpace(cfg.AzureADToken)
	id := identityIn(env)
	if fixed != "" || env == nil || !id.serves(cfg) {
		return func(context.Context) (string, error) { return fixed, nil }
	}
	credential := sync.OnceValues(id.credential)
	login := &Login{Service: "Microsoft Entra", Grant: func(ctx context.Context, _ *http.Client) (*oauth2.Token, error) {
		source, err := credential()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, timeoutSeconds*time.Second)
		defer cancel()
		token, err := source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		if err != nil {
			return nil, id.explain(err)
		}
		return &oauth2.Token{AccessToken: token.Token, Expiry: token.ExpiresOn}, nil
	}}
	return login.Token
}

// An identity is what the environment says of who signs in.
type identity struct{ authority, tenant, client, secret, tokenFile string }

func identityIn(env revision.Env) identity {
	get := func(name string) string { return strings.TrimSpace(env.Get("AZURE_" + name)) }
	return identity{get("AUTHORITY_HOST"), get("TENANT_ID"), get("CLIENT_ID"), get("CLIENT_SECRET"), get("FEDERATED_TOKEN_FILE")}
}

func (id identity) hasProof() bool { return id.secret != "" || id.tokenFile != "" }

// serves reports whether a model gets this identity's token. One that signs in otherwise never does.
func (id identity) serves(cfg *revision.Model) bool {
	if cfg.Type != revision.AzureOpenAI && cfg.Type != revision.Foundry {
		return false
	}
	for name := range cfg.Headers {
		if slices.Contains([]string{"authorization", "api-key", "x-api-key"}, strings.ToLower(name)) {
			return false
		}
	}
	if id.hasProof() {
		return !cfg.IgnoreEnv || onlyMicrosoftAnswers(cfg)
	}
	// Nobody handed Bridle the machine's own identity, so it goes neither where a manifest says nor to a gateway,
	// which may need no credentials at all.
	return !cfg.IgnoreEnv && onlyMicrosoftAnswers(cfg)
}

func onlyMicrosoftAnswers(cfg *revision.Model) bool {
	address, err := url.Parse(cmp.Or(cfg.BaseURL, cfg.Endpoint))
	if err != nil || address.Scheme != "https" || cfg.TLS != (revision.TLS{}) {
		return false
	}
	_, domain, _ := strings.Cut(strings.ToLower(address.Hostname()), ".")
	return slices.Contains([]string{"openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"}, domain)
}

// credential has a chain of fallbacks only where no secret or token file is set, so one that fails is an error.
func (id identity) credential() (azcore.TokenCredential, error) {
	options := azcore.ClientOptions{
		Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: id.authority},
		Transport: &http.Client{Transport: httpx.Transport(revision.TLS{})}, // the model's TLS settings are for the model's host
	}
	switch {
	case !id.hasProof():
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true, TenantID: id.tenant,
		})
	case id.client == "" || id.tenant == "":
		return nil, errors.New("a client secret or workload identity needs AZURE_CLIENT_ID and AZURE_TENANT_ID")
	case id.secret != "":
		return azidentity.NewClientSecretCredential(id.tenant, id.client, id.secret, &azidentity.ClientSecretCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true,
		})
	}
	return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: options, DisableInstanceDiscovery: true, TenantID: id.tenant, ClientID: id.client, TokenFilePath: id.tokenFile,
	})
}

// explain turns Entra's refusal, which azidentity prints whole, into a provider's error with no credential in it.
func (id identity) explain(err error) error {
	refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || refusal.RawResponse == nil || refusal.RawResponse.StatusCode < http.StatusBadRequest {
		return err
	}
	body, _ := runtime.Payload(refusal.RawResponse) // the status is the news, even if the body is cut
	failure := model.ParseError(refusal.RawResponse.StatusCode, body)
	failure.Redact(id.secret)
	return failure
}

package sap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/signin"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// A deployment is a running instance of the orchestration service.
type deployment = wire.Endpoint

// An account is a service key and a resource group.
type account struct {
	cfg   *revision.Model
	opts  *model.Options
	group string
	api   *wire.Endpoint
	login *signin.Login
	known atomic.Pointer[deployment]
}

func newAccount(cfg *revision.Model, opts *model.Options) (*account, error) {
	if cfg.Model == "" {
		return nil, errors.New("the model has no name")
	}
	if cfg.BaseURL == "" {
		return nil, errors.New("a model on SAP AI Core needs a base_url")
	}
	a := &account{cfg: cfg, opts: opts, group: cmp.Or(cfg.ResourceGroup, "default")}
	client := &clientcredentials.Config{
		ClientID: strings.TrimSpace(cfg.ClientID), ClientSecret: strings.TrimSpace(cfg.ClientSecret), AuthStyle: oauth2.AuthStyleInParams,
	}
	if cfg.AuthURL != "" {
		address, err := wire.BaseURL(cfg.AuthURL, "/oauth/token")
		if err != nil {
			return nil, fmt.Errorf("auth_url: %w", err)
		}
		client.TokenURL = address.JoinPath("oauth", "token").String()
	}
	a.login = &signin.Login{Service: "SAP AI Core", TLS: cfg.TLS, Grant: signin.ClientCredentials(func() (*clientcredentials.Config, error) {
		if client.TokenURL == "" || client.ClientID == "" || client.ClientSecret == "" {
			return nil, errors.New("SAP AI Core needs auth_url, SAP_AI_CORE_CLIENT_ID and SAP_AI_CORE_CLIENT_SECRET")
		}
		return client, nil
	})}
	var err error
	a.api, err = wire.NewEndpoint(cfg, opts, a.authorize, cfg.BaseURL, "/v2")
	return a, err
}

func (a *account) authorize(request *http.Request, callerToken string) error {
	request.Header.Set("AI-Resource-Group", a.group)
	token, err := model.Key(a.cfg, callerToken)
	if err != nil || wire.Header(a.cfg, "Authorization") != "" {
		return err
	}
	if token == "" {
		token, err = a.login.Token(request.Context())
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return err
}

// use calls send with the deployment that served last, and with a new one if there is none or that is outdated.
func (a *account) use(ctx context.Context, callerToken string, send func(*deployment) error) error {
	if known := a.known.Load(); known != nil {
		if err := send(known); !outdated(err) {
			return err
		}
		a.login.Forget()
		a.known.CompareAndSwap(known, nil)
	}
	found, err := a.findDeployment(ctx, callerToken)
	if err != nil {
		return err
	}
	a.known.Store(found)
	return send(found)
}

// outdated reports whether a failure could be that of a revoked token or a deployment that has been replaced.
func outdated(err error) bool {
	failure, ok := errors.AsType[*model.ProviderError](err)
	return ok && (failure.Status == http.StatusUnauthorized || failure.Status == http.StatusForbidden || failure.Status == http.StatusNotFound)
}

// findDeployment returns the group's newest running deployment, as kagent does.
func (a *account) findDeployment(ctx context.Context, callerToken string) (*deployment, error) {
	var list struct {
		Resources []struct {
			Scenario string `json:"scenarioId"`
			Status   string `json:"status"`
			URL      string `json:"deploymentUrl"`
			Created  string `json:"createdAt"`
		} `json:"resources"`
	}
	if err := a.api.Call(ctx, callerToken, "/v2/lm/deployments?scenarioId=orchestration&status=RUNNING", nil, &list); err != nil {
		return nil, err
	}
	var address, created string
	for _, d := range list.Resources {
		if d.Scenario == "orchestration" && d.Status == "RUNNING" && d.URL != "" && d.Created >= created {
			address, created = d.URL, d.Created
		}
	}
	if address == "" {
		return nil, fmt.Errorf("the resource group %q of SAP AI Core has no running deployment of the scenario orchestration", a.group)
	}
	return wire.NewEndpoint(a.cfg, a.opts, a.authorize, address)
}

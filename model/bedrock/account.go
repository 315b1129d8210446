package bedrock

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/bridle/bridle/internal/awskeys"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

type account struct {
	cfg  *revision.Model
	find func() (aws.CredentialsProvider, error)
}

func newAccount(cfg *revision.Model, opts *model.Options) *account {
	return &account{cfg, sync.OnceValues(func() (aws.CredentialsProvider, error) {
		if cfg.IgnoreEnv && cfg.AWSAccessKeyID == "" {
			return nil, wire.ErrNoOwnCredentials
		}
		return awskeys.Find(awskeys.Variables(cmp.Or(opts, &model.Options{}).Env),
			awskeys.Options{Region: cfg.Region, ID: cfg.AWSAccessKeyID, Secret: cfg.AWSSecretKey, SessionToken: cfg.AWSSessionToken})
	})}
}

func (a *account) keys(ctx context.Context) (aws.Credentials, error) {
	found, err := a.find()
	if err != nil {
		return aws.Credentials{}, err
	}
	keys, err := found.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("%w; set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", err)
	}
	return keys, nil
}

// signIn returns the option that gives one call its credentials: a default header, a token, or keys to sign with.
func (a *account) signIn(ctx context.Context, callerToken string) (func(*bedrockruntime.Options), error) {
	token, err := model.Key(a.cfg, callerToken)
	var keys aws.Credentials
	if err == nil && token == "" && wire.Header(a.cfg, "Authorization") == "" {
		keys, err = a.keys(ctx)
	}
	return func(options *bedrockruntime.Options) {
		// The SDK's own bearer scheme would take a token from the environment, and send none to a gateway without TLS.
		if keys.HasKeys() {
			options.AuthSchemePreference = []string{"sigv4"}
			options.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
		} else {
			options.AuthSchemePreference = []string{"noAuth"}
			options.APIOptions = append(options.APIOptions, smithyhttp.SetHeaderValue("Authorization", "Bearer "+token))
		}
	}, err
}

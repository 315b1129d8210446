package bedrock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// A service is Bedrock in one region, for one model's config.
type service struct {
	account *account
	sdk     *bedrockruntime.Client
}

func locate(cfg *revision.Model, opts *model.Options) (*service, error) {
	switch {
	case cfg.Model == "":
		return nil, errors.New("the model has no name")
	case cfg.Region == "":
		return nil, errors.New("a model on Bedrock needs a region (region, or AWS_REGION)")
	case strings.Trim(cfg.Region, "abcdefghijklmnopqrstuvwxyz0123456789-") != "":
		return nil, fmt.Errorf("%q is not an AWS region", cfg.Region)
	}
	options := bedrockruntime.Options{Region: cfg.Region, Retryer: aws.NopRetryer{}, HTTPClient: receive(model.NewHTTPClient(cfg, opts))}
	var query string
	if cfg.BaseURL != "" {
		base, rest, err := wire.SplitAddress(cfg.BaseURL)
		if err != nil {
			return nil, err
		}
		options.BaseEndpoint, query = &base, rest
	}
	options.APIOptions = append(options.APIOptions, beforeSigning(func(r *smithyhttp.Request) {
		wire.AddQuery(r.URL, query)
		// The model's headers are set after signing, and must not change one that is signed.
		r.Host = wire.Header(cfg, "Host")
		if contentType := wire.Header(cfg, "Content-Type"); contentType != "" {
			r.Header.Set("Content-Type", contentType)
		}
		// Without this, net/http could not send again a request of which nothing was written.
		if body, ok := r.GetStream().(*bytes.Reader); ok {
			r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(body, 0, body.Size())), nil }
		}
	}))
	return &service{newAccount(cfg, opts), bedrockruntime.New(options)}, nil
}

func beforeSigning(change func(*smithyhttp.Request)) func(*middleware.Stack) error {
	step := func(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (middleware.BuildOutput, middleware.Metadata, error) {
		change(in.Request.(*smithyhttp.Request)) //nolint:forcetypeassert // The SDK has no other transport.
		return next.HandleBuild(ctx, in)
	}
	return func(stack *middleware.Stack) error {
		return stack.Build.Add(middleware.BuildMiddlewareFunc("Bridle", step), middleware.After)
	}
}

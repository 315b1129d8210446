// Package s3client makes an S3 client from the usual AWS_* variables.
package s3client

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/bridle/bridle/internal/awskeys"
	"github.com/bridle/bridle/internal/httpx"
)

// Parallel is how many requests at once a client keeps connections for.
const Parallel = 64

// Options adjusts a client. A nil *Options means the defaults.
type Options struct {
	// Endpoint and Region replace the ones in the environment. Empty means no replacement.
	Endpoint, Region string
	// Attempts is how often a request is tried. Zero means 10.
	Attempts int
}

// A Client makes single S3 requests.
type Client = minio.Core

// New returns a client that has not yet touched the network. env looks up variables, as os.LookupEnv does;
// nil means that none is set.
func New(env func(string) (string, bool), opts *Options) (*Client, error) {
	opts = cmp.Or(opts, &Options{})
	vars := awskeys.Variables(env)
	own := vars.First("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
	endpoint, err := httpx.ParseURL(cmp.Or(opts.Endpoint, own, "https://s3.amazonaws.com"))
	if err != nil || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint (AWS_ENDPOINT_URL) must be http://HOST[:PORT] or https://HOST[:PORT], with no path or password")
	}
	transport, err := newTransport(endpoint.Scheme == "https", vars.First("AWS_CA_BUNDLE"))
	if err != nil {
		return nil, err
	}
	region := cmp.Or(opts.Region, vars.First("AWS_REGION", "AWS_DEFAULT_REGION"))
	onAWS := s3utils.IsAmazonEndpoint(*endpoint)
	if !onAWS {
		// With no region, the client would spend a round trip on asking for the bucket's.
		region = cmp.Or(region, "us-east-1")
	}
	source, err := awskeys.Find(vars, awskeys.Options{
		ID: vars.First("AWS_ACCESS_KEY_ID"), Secret: vars.First("AWS_SECRET_ACCESS_KEY"), SessionToken: vars.First("AWS_SESSION_TOKEN"),
		Region: region, Anonymous: true,
		NoInstanceRole: !onAWS, // it means nothing to another provider's store
	})
	if err != nil {
		return nil, err
	}
	foreign := !onAWS && !strings.EqualFold(strings.TrimSuffix(own, "/"), endpoint.Scheme+"://"+endpoint.Host)
	creds := credentials.New(&provider{source: source, foreign: foreign})
	// The client uses path style, except with the few providers that it knows to prefer host style.
	return minio.NewCore(endpoint.Host, &minio.Options{
		Creds: creds, Secure: endpoint.Scheme == "https", Transport: googleTransport{transport, creds}, Region: region, MaxRetries: opts.Attempts,
	})
}

// A provider gives AWS's credentials to the S3 client.
type provider struct {
	source aws.CredentialsProvider
	// foreign gives no keys in place of temporary ones. Unlike a secret key, their token travels in each request,
	// and must not reach a host that only a manifest names.
	foreign bool
	// lasting is set once the source has given keys that never expire. The client's lock guards it.
	lasting bool
}

// IsExpired leaves it to the source to renew temporary keys.
func (p *provider) IsExpired() bool { return !p.lasting }

func (p *provider) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

func (p *provider) RetrieveWithCredContext(call *credentials.CredContext) (credentials.Value, error) {
	ctx := context.Background()
	if call != nil && call.Context != nil {
		ctx = call.Context
	}
	keys, err := p.source.Retrieve(ctx)
	p.lasting = keys.HasKeys() && !keys.CanExpire
	if !keys.HasKeys() || p.foreign && keys.SessionToken != "" {
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, err
	}
	return credentials.Value{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, SignerType: credentials.SignatureV4,
	}, err
}

// ParseURL splits s3://bucket/key. The key may be empty.
func ParseURL(location string) (bucket, key string, err error) {
	scheme, path, _ := strings.Cut(location, "://")
	bucket, key, _ = strings.Cut(path, "/")
	if !strings.EqualFold(scheme, "s3") || strings.Contains(path, "@") && s3utils.CheckValidBucketName(bucket) != nil {
		return "", "", errors.New("want s3://bucket/path, with keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return "", "", fmt.Errorf("bucket %q: %w; want s3://bucket/path, with any host in AWS_ENDPOINT_URL", bucket, err)
	}
	return bucket, key, nil
}

func newTransport(secure bool, caBundle string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = (&net.Dialer{Timeout: 5 * time.Second}).DialContext
	transport.ResponseHeaderTimeout = 10 * time.Second
	transport.MaxIdleConnsPerHost = Parallel
	if secure && caBundle != "" {
		pem, err := os.ReadFile(caBundle)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", caBundle)
		}
	}
	return transport, nil
}

// Package awskeys finds AWS credentials for S3 and Bedrock, with AWS's own config package.
//
// That package reads the process's environment and ~/.aws itself, and cannot be given other variables. It is the one
// place outside cmd/bridle where that happens, and only at the first request that has no fixed keys.
package awskeys

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"

	"github.com/bridle/bridle/internal/httpx"
)

// requestTimeout limits one request to STS, SSO or a role's service.
const requestTimeout = 10 * time.Second

// Variables looks up a variable, as os.LookupEnv does. Nil means that none is set.
type Variables func(string) (string, bool)

// First returns the first value that is not empty, without the newline that a Secret made from a file often has.
func (env Variables) First(names ...string) string {
	if env == nil {
		return ""
	}
	for _, name := range names {
		value, _ := env(name)
		value = strings.TrimSpace(value)
		if value != "" {
			return value
		}
	}
	return ""
}

// Options says what the credentials are for.
type Options struct {
	Region string
	// ID, Secret and SessionToken are fixed keys, which come before all else.
	ID, Secret, SessionToken string
	// NoInstanceRole keeps away from EC2's metadata service.
	NoInstanceRole bool
	// Anonymous gives empty keys, and no error, where nothing is configured and the instance has no role.
	Anonymous bool
}

// Find returns credentials that are looked for at first use, and kept until they expire. It does no I/O.
// A source that is configured and fails is an error: the next one never stands in for it.
// The profile and its files in env come before those in the process's environment.
func Find(env Variables, opts Options) (aws.CredentialsProvider, error) {
	id, secret := strings.TrimSpace(opts.ID), strings.TrimSpace(opts.Secret)
	if (id == "") != (secret == "") {
		return nil, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}
	if id != "" {
		return credentials.NewStaticCredentialsProvider(id, secret, strings.TrimSpace(opts.SessionToken)), nil
	}
	return &machine{env: env, opts: opts}, nil
}

// A machine is the credentials that AWS's SDKs would find.
type machine struct {
	env  Variables
	opts Options

	mu     sync.Mutex
	source aws.CredentialsProvider // nil until a load succeeds, so that a repaired profile needs no restart
}

func (m *machine) Retrieve(ctx context.Context) (aws.Credentials, error) {
	var keys aws.Credentials
	source, err := m.load(ctx)
	if err == nil {
		keys, err = source.Retrieve(ctx)
	}
	if err == nil || m.opts.Anonymous && aws.IsCredentialsProvider(source, (*ec2rolecreds.Provider)(nil)) && ctx.Err() == nil {
		return keys, nil
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(err.Error(), "parse failed") {
		err = errors.New("credential_process printed no valid JSON") // the SDK quotes the output, keys included
	}
	if profile := m.profile(); profile != "" {
		return keys, fmt.Errorf("no AWS credentials from the profile %q: %w", profile, httpx.Scrub(err))
	}
	return keys, fmt.Errorf("no AWS credentials: %w", httpx.Scrub(err))
}

func (m *machine) profile() string { return m.env.First("AWS_PROFILE", "AWS_DEFAULT_PROFILE") }

func (m *machine) load(ctx context.Context) (aws.CredentialsProvider, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.source != nil {
		return m.source, nil
	}
	loaded, err := config.LoadDefaultConfig(ctx, m.configure)
	if err != nil {
		return nil, err
	}
	// The SDK passes over a profile that has no credentials, as after a typing mistake.
	machinesRole := aws.IsCredentialsProvider(loaded.Credentials, (*ec2rolecreds.Provider)(nil)) ||
		aws.IsCredentialsProvider(loaded.Credentials, (*endpointcreds.Provider)(nil))
	if machinesRole && m.profile() != "" {
		return nil, errors.New("it names none; unset AWS_PROFILE to use the machine's role")
	}
	m.source = loaded.Credentials
	return m.source, nil
}

func (m *machine) configure(o *config.LoadOptions) error {
	o.Region, o.DefaultRegion = m.opts.Region, "us-east-1" // of STS
	o.SharedConfigProfile = m.profile()
	if file := m.env.First("AWS_CONFIG_FILE"); file != "" {
		o.SharedConfigFiles = []string{file}
	}
	if file := m.env.First("AWS_SHARED_CREDENTIALS_FILE"); file != "" {
		o.SharedCredentialsFiles = []string{file}
	}
	if m.opts.NoInstanceRole || strings.EqualFold(m.env.First("AWS_EC2_METADATA_DISABLED"), "true") {
		o.EC2IMDSClientEnableState = imds.ClientDisabled
	}
	o.EndpointResolverWithOptions = aws.EndpointResolverWithOptionsFunc(m.endpoint) //nolint:staticcheck // No other hook reaches these clients.
	o.Logger = logging.Nop{}
	o.CredentialsCacheOptions = func(cache *aws.CredentialsCacheOptions) { cache.ExpiryWindow = time.Minute }
	o.HTTPClient = awshttp.NewBuildableClient().WithTimeout(requestTimeout).WithTransportOptions(func(t *http.Transport) {
		t.Proxy, t.DisableKeepAlives = proxy, true
	})
	return nil
}

// endpoint sends STS's requests to AWS_ENDPOINT_URL. The SDK reads that only after it has made its clients for
// credentials, and would hand AWS a web identity that is meant for MinIO.
//
//nolint:staticcheck // See configure.
func (m *machine) endpoint(service, region string, _ ...any) (aws.Endpoint, error) {
	address := m.env.First("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL")
	if service != "STS" || address == "" {
		return aws.Endpoint{}, &aws.EndpointNotFoundError{}
	}
	return aws.Endpoint{URL: address, SigningRegion: region, HostnameImmutable: true}, nil
}

// proxy keeps a request for the machine's own role from a proxy, which would answer with the role of its machine.
func proxy(request *http.Request) (*url.URL, error) {
	address, err := netip.ParseAddr(request.URL.Hostname())
	if err == nil && (address.IsLinkLocalUnicast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(address)) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

package httpx

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/revision"
)

// ErrTrust means that the TLS settings cannot be used.
var ErrTrust = errors.New("bad TLS settings")

var pools struct {
	mu      sync.Mutex
	byTrust map[revision.TLS]*http.Transport
}

// NewClient returns a client on Transport(trust). It has no timeout of its own.
func NewClient(trust revision.TLS) *http.Client { return &http.Client{Transport: Transport(trust)} }

// Transport returns a round tripper on the shared pool for trust. It does no I/O: certificates are read by
// the first https request. It obeys the proxy variables. Once a redirect has left the first request's
// origin, it sends no header that could hold a credential, whichever layer above it set the header.
func Transport(trust revision.TLS) http.RoundTripper { return transport{trust} }

type transport struct{ trust revision.TLS }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	trust := t.trust
	if request.URL.Scheme != "https" {
		trust = revision.TLS{}
	}
	pool, err := Pool(trust)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	if leftOrigin(request) {
		request = withoutCredentials(request)
	}
	return pool.RoundTrip(request)
}

// Pool returns the shared transport for trust, for a library that insists on the concrete type.
// It must not be changed, and it lacks Transport's care with redirects.
func Pool(trust revision.TLS) (*http.Transport, error) {
	pools.mu.Lock()
	defer pools.mu.Unlock()
	if pool := pools.byTrust[trust]; pool != nil {
		return pool, nil
	}
	config, err := TLSConfig(trust)
	if err != nil {
		return nil, err
	}
	pool := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, every request would queue on an HTTP/2 connection that a middlebox has dropped.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second, MaxReceiveBufferPerStream: 1 << 20},
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		// Each streaming turn has a connection. A body that does not fit bypasses this buffer.
		WriteBufferSize: 1 << 10,
	}
	if pools.byTrust == nil {
		pools.byTrust = map[revision.TLS]*http.Transport{}
	}
	pools.byTrust[trust] = pool
	return pool, nil
}

// CloseIdle closes every connection that is not in use. Call it before the process is frozen.
func CloseIdle() {
	pools.mu.Lock()
	defer pools.mu.Unlock()
	for _, pool := range pools.byTrust {
		pool.CloseIdleConnections()
	}
}

// TLSConfig turns trust into a client configuration. It reads files only when trust names a private CA.
func TLSConfig(trust revision.TLS) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: trust.InsecureSkipVerify} //nolint:gosec // The operator's choice.
	private := trust.CACertPath != "" || trust.CACertPEM != ""
	switch {
	case trust.InsecureSkipVerify, !private && !trust.DisableSystemCAs:
		return config, nil
	case !private:
		return nil, fmt.Errorf("%w: the system's CAs are disabled and no other is given", ErrTrust)
	}
	config.RootCAs = x509.NewCertPool()
	if !trust.DisableSystemCAs {
		system, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrTrust, err)
		}
		config.RootCAs = system
	}
	if trust.CACertPath != "" {
		bundle, err := os.ReadFile(trust.CACertPath)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrTrust, err)
		}
		if !addPEM(config.RootCAs, bundle) {
			return nil, fmt.Errorf("%w: %s holds no PEM certificate", ErrTrust, trust.CACertPath)
		}
	}
	if trust.CACertPEM != "" && !addPEM(config.RootCAs, []byte(trust.CACertPEM)) {
		return nil, fmt.Errorf("%w: the CA given in the config is no PEM certificate", ErrTrust)
	}
	return config, nil
}

func addPEM(pool *x509.CertPool, bundle []byte) bool {
	return pool.AppendCertsFromPEM(bytes.TrimPrefix(bundle, []byte("\uFEFF")))
}

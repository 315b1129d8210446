package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
)

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

// variables reads OpenTelemetry's settings. As its specification says, an empty variable is an unset one.
//
// The exporters' own parser will not do: it sees only the process's environment, without kagent's defaults, goes on
// after a bad value, and prints a malformed header, which may be a key.
type variables func(string) (string, bool)

func (v variables) get(name string) string {
	if v == nil {
		return ""
	}
	value, _ := v(name)
	return strings.TrimSpace(value)
}

func (v variables) keyword(name string) string { return strings.ToLower(v.get(name)) }

// otlp returns the name of the variable that holds an exporter setting: the signal's own if set, else the shared one.
func (v variables) otlp(signal, setting string) string {
	if name := otlpPrefix + signal + "_" + setting; v.get(name) != "" {
		return name
	}
	return otlpPrefix + setting
}

// A destination is where and how one signal is exported.
type destination struct {
	signal  string
	grpc    bool
	url     string
	headers map[string]string
	timeout time.Duration
}

// destination returns nil for a signal that is off.
func (v variables) destination(signal string) (*destination, error) {
	if on, err := v.enabled(signal); !on {
		return nil, err
	}
	d := &destination{signal: strings.ToLower(signal), timeout: 10 * time.Second}
	switch name := v.otlp(signal, "PROTOCOL"); v.keyword(name) {
	case "", "grpc":
		d.grpc = true
	case "http/protobuf":
	default:
		return nil, fmt.Errorf("%s is %q: use grpc or http/protobuf", name, v.get(name))
	}
	if name := v.otlp(signal, "TIMEOUT"); v.get(name) != "" {
		ms, err := strconv.ParseUint(v.get(name), 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s is %q: use a whole number of milliseconds", name, v.get(name))
		}
		d.timeout = time.Duration(ms) * time.Millisecond
	}
	var err error
	d.url, err = v.endpoint(signal, d.grpc)
	if err != nil {
		return nil, err
	}
	if err := v.checkCertificates(signal); err != nil {
		return nil, err
	}
	d.headers, err = v.pairs(v.otlp(signal, "HEADERS"))
	return d, err
}

// checkCertificates reads the files that the exporters will. They would take a bad one for none, and go on.
func (v variables) checkCertificates(signal string) error {
	if name := v.otlp(signal, "CERTIFICATE"); v.get(name) != "" {
		authorities, err := os.ReadFile(v.get(name))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(authorities) {
			return fmt.Errorf("%s: %s holds no PEM certificate", name, v.get(name))
		}
	}
	if certificate, key := v.otlp(signal, "CLIENT_CERTIFICATE"), v.otlp(signal, "CLIENT_KEY"); v.get(certificate)+v.get(key) != "" {
		if _, err := tls.LoadX509KeyPair(v.get(certificate), v.get(key)); err != nil {
			// Its error would quote a key that was given in place of a path.
			if failed, ok := errors.AsType[*fs.PathError](err); ok {
				err = failed.Err
			}
			return fmt.Errorf("%s and %s must name the PEM files of a pair: %w", certificate, key, err)
		}
	}
	return nil
}

func (v variables) disabled() bool { return v.keyword("OTEL_SDK_DISABLED") == "true" }

func (v variables) enabled(signal string) (bool, error) {
	if v.disabled() {
		return false, nil
	}
	switch name := "OTEL_" + signal + "_EXPORTER"; v.keyword(name) {
	case "otlp":
		return true, nil
	case "none":
		return false, nil
	case "":
		if tracing := v.keyword("OTEL_TRACING_ENABLED"); tracing != "" { // kagent's own switch, which knows no metrics
			return signal == "TRACES" && tracing == "true", nil
		}
		return v.get(v.otlp(signal, "ENDPOINT")) != "", nil
	default:
		return false, fmt.Errorf("%s is %q: use otlp or none", name, v.get(name))
	}
}

func (v variables) endpoint(signal string, grpc bool) (string, error) {
	name, fallback := v.otlp(signal, "ENDPOINT"), "http://localhost:4318"
	if grpc {
		fallback = "http://localhost:4317"
	}
	address := cmp.Or(v.get(name), fallback)
	if grpc && !strings.Contains(address, "://") {
		scheme := "https://"
		if v.keyword(v.otlp(signal, "INSECURE")) == "true" {
			scheme = "http://"
		}
		address = scheme + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", fmt.Errorf("%s must be an http:// or https:// URL", name)
	}
	switch {
	case grpc:
		u.Path = ""
	case name == otlpPrefix+"ENDPOINT":
		u.Path = strings.TrimSuffix(u.Path, "/") + "/v1/" + strings.ToLower(signal)
	default:
		u.Path = cmp.Or(u.Path, "/")
	}
	return u.String(), nil
}

// pairs parses "key=value,key=value" with percent-encoded values. Its error quotes nothing, as they may be keys.
func (v variables) pairs(name string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, pair := range strings.Split(v.get(name), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		key = strings.TrimSpace(key)
		if !found || key == "" || err != nil {
			return nil, fmt.Errorf("%s: item %d is not key=value with a percent-encoded value", name, i+1)
		}
		pairs[key] = value
	}
	return pairs, nil
}

func (v variables) resource(opts *Options) (*resource.Resource, error) {
	configured, err := v.pairs("OTEL_RESOURCE_ATTRIBUTES")
	if err != nil {
		return nil, err
	}
	var attributes []attribute.KeyValue // The last value of a key wins.
	add := func(key, value string) {
		if value != "" {
			attributes = append(attributes, attribute.String(key, value))
		}
	}
	add("service.name", cmp.Or(opts.Name, "bridle"))
	add("service.namespace", opts.Namespace)
	add("service.version", opts.Version)
	if opts.Name != "" {
		add("gen_ai.agent.name", opts.Name)
		add("gen_ai.agent.id", opts.Namespace+"/"+opts.Name)
	}
	for key, value := range configured {
		add(key, value)
	}
	add("service.name", v.get("OTEL_SERVICE_NAME"))
	add("kagent.runtime", "bridle")
	return resource.NewSchemaless(attributes...), nil
}

func (v variables) temporality(snapshotted bool) (sdkmetric.TemporalitySelector, error) {
	const name = otlpPrefix + "METRICS_TEMPORALITY_PREFERENCE"
	preference := v.keyword(name)
	switch {
	// A clone starts from the snapshot's counts, so its running totals would never grow.
	case preference == "delta", preference == "" && snapshotted:
		return sdkmetric.DeltaTemporalitySelector, nil
	case preference == "cumulative", preference == "":
		return sdkmetric.CumulativeTemporalitySelector, nil
	case preference == "lowmemory":
		return sdkmetric.LowMemoryTemporalitySelector, nil
	}
	return nil, fmt.Errorf("%s is %q: use cumulative, delta or lowmemory", name, v.get(name))
}

func (v variables) flushTimeout() (time.Duration, error) {
	const name = "BRIDLE_FLUSH_TIMEOUT"
	timeout, err := time.ParseDuration(cmp.Or(v.get(name), "500ms"))
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("%s is %q: use a duration such as 2s", name, v.get(name))
	}
	return timeout, nil
}

func (v variables) maxCaptureBytes() (int, error) {
	const name, ceiling = "KAGENT_OTEL_MAX_CAPTURE_BYTES", 64 << 10 // kagent's
	if v.get(name) == "" {
		return 0, nil
	}
	limit, err := strconv.Atoi(v.get(name))
	if err != nil || limit < 1 || limit > ceiling {
		return 0, fmt.Errorf("%s, or telemetry.max_capture_bytes, is %q: use 1 to %d", name, v.get(name), ceiling)
	}
	return limit, nil
}

func (v variables) captureContent() bool {
	switch v.keyword("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") {
	case "span_only", "span_and_event", "true":
		return true
	}
	return false
}

package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/bridle/bridle/runtime/revision"
)

// The SDK and the exporters read their own variables. This file has the choices that they leave to the program.

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

func (o *Options) variable(name string) string { return strings.TrimSpace(o.ProcessEnv.Get(name)) }

func (o *Options) keyword(name string) string { return strings.ToLower(o.variable(name)) }

// otlp returns an exporter setting: the signal's own if set, else the shared one.
func (o *Options) otlp(signal, setting string) string {
	return cmp.Or(o.variable(otlpPrefix+signal+"_"+setting), o.variable(otlpPrefix+setting))
}

// A destination is where and how one signal is exported.
type destination struct {
	signal string
	grpc   bool
	url    string
	// timeout is zero unless the config has one and the environment has none.
	timeout time.Duration
}

// destination returns nil for a signal that is off. config may be nil.
func (o *Options) destination(signal string, config *revision.OTLP) *destination {
	if !o.enabled(signal, config != nil) {
		return nil
	}
	config = cmp.Or(config, &revision.OTLP{})
	d := &destination{signal: strings.ToLower(signal)}
	switch protocol := strings.ToLower(cmp.Or(o.otlp(signal, "PROTOCOL"), config.Protocol)); protocol {
	case "", "grpc":
		d.grpc = true
	case "http/protobuf":
	case "http/json":
		if signal != "TRACES" || o.otlp(signal, "PROTOCOL") != protocol { // only that exporter has it, by its variable
			o.Logger.Warn("the OTLP protocol is not supported, so http/protobuf is used", "signal", d.signal, "protocol", protocol)
		}
	default:
		o.Logger.Warn("the OTLP protocol is not supported, so grpc is used", "signal", d.signal, "protocol", protocol)
		d.grpc = true
	}
	if o.otlp(signal, "TIMEOUT") == "" {
		d.timeout = time.Duration(config.Timeout * float64(time.Second))
	}
	d.url = o.endpoint(signal, d.grpc, config.Endpoint)
	return d
}

func (o *Options) enabled(signal string, configured bool) (on bool) {
	name := "OTEL_" + signal + "_EXPORTER"
	if o.keyword(name) == "" {
		if tracing := o.keyword("OTEL_TRACING_ENABLED"); tracing != "" && !configured { // kagent's own switch, which knows no metrics
			return signal == "TRACES" && tracing == "true"
		}
		return configured || o.otlp(signal, "ENDPOINT") != ""
	}
	for exporter := range strings.SplitSeq(o.keyword(name), ",") {
		switch strings.TrimSpace(exporter) {
		case "otlp":
			on = true
		case "none":
		default:
			o.Logger.Warn(name+" names an exporter that is not supported: use otlp or none", "exporter", exporter)
		}
	}
	return on
}

// endpoint is not left to the exporters, which depart from the specification in two ways: they take no host:port for
// gRPC, and they let INSECURE turn off TLS for an https:// address.
func (o *Options) endpoint(signal string, grpc bool, configured string) string {
	if !grpc {
		path, shared := "/v1/"+strings.ToLower(signal), o.variable(otlpPrefix+"ENDPOINT")
		if shared != "" {
			shared = strings.TrimSuffix(shared, "/") + path
		}
		return cmp.Or(o.variable(otlpPrefix+signal+"_ENDPOINT"), shared, configured, "http://localhost:4318"+path)
	}
	switch address := cmp.Or(o.otlp(signal, "ENDPOINT"), configured, "http://localhost:4317"); {
	case strings.Contains(address, "://"):
		return address
	case strings.EqualFold(o.otlp(signal, "INSECURE"), "true"):
		return "http://" + address
	default:
		return "https://" + address
	}
}

func (o *Options) resource() *resource.Resource {
	var defaults []attribute.KeyValue // The last value of a key wins.
	add := func(key, value string) {
		if value != "" {
			defaults = append(defaults, attribute.String(key, value))
		}
	}
	add("service.name", cmp.Or(o.Name, "bridle"))
	add("service.namespace", o.Namespace)
	add("service.version", o.Version)
	if o.Name != "" {
		add("gen_ai.agent.name", o.Name)
		add("gen_ai.agent.id", o.Namespace+"/"+o.Name)
	}
	for key, value := range o.Config.ResourceAttributes {
		add(key, value)
	}
	described, err := resource.New(context.Background(),
		resource.WithAttributes(defaults...), resource.WithFromEnv(), resource.WithAttributes(attribute.String("kagent.runtime", "bridle")))
	if err != nil {
		o.Logger.Warn("OTEL_RESOURCE_ATTRIBUTES has an item that is not key=value") // the error quotes it
	}
	return described
}

func flushTimeout(env revision.Env) (time.Duration, error) {
	const name = "BRIDLE_FLUSH_TIMEOUT"
	timeout, err := time.ParseDuration(cmp.Or(env.Get(name), "500ms"))
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("%s is %q: use a duration such as 2s", name, env.Get(name))
	}
	return timeout, nil
}

func maxCaptureBytes(env revision.Env, configured int) (int, error) {
	const name, ceiling = "KAGENT_OTEL_MAX_CAPTURE_BYTES", 64 << 10 // kagent's
	if env.Get(name) == "" && configured == 0 {
		return 0, nil
	}
	text := cmp.Or(env.Get(name), strconv.Itoa(configured))
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > ceiling {
		return 0, fmt.Errorf("%s, or telemetry.max_capture_bytes, is %q: use 1 to %d", name, text, ceiling)
	}
	return limit, nil
}

func (o *Options) captureContent(configured bool) bool {
	switch o.keyword("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") {
	case "":
		return configured
	case "span_only", "span_and_event", "true":
		return true
	}
	return false
}

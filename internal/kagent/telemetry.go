package kagent

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

// TelemetryEnv returns the environment, with the telemetry settings of kagent's later config as OTEL_* defaults.
func (p *Process) TelemetryEnv() revision.Env {
	config := p.Runtime.Telemetry
	if config == nil {
		return p.env
	}
	defaults := map[string]string{}
	for signal, export := range map[string]*revision.OTLP{"TRACES": config.Traces, "METRICS": config.Metrics, "LOGS": config.Logs} {
		if export == nil {
			continue
		}
		defaults["OTEL_"+signal+"_EXPORTER"] = "otlp"
		settings := map[string]string{"ENDPOINT": export.Endpoint, "PROTOCOL": export.Protocol}
		if export.Timeout > 0 {
			settings["TIMEOUT"] = fmt.Sprint(int(export.Timeout * 1000))
		}
		for name, value := range settings {
			// A signal's own variable would outrank the shared one that the operator has set.
			if p.env.Get("OTEL_EXPORTER_OTLP_"+name) == "" {
				defaults["OTEL_EXPORTER_OTLP_"+signal+"_"+name] = value
			}
		}
	}
	var attributes []string
	for key, value := range config.ResourceAttributes {
		attributes = append(attributes, key+"="+url.PathEscape(value))
	}
	defaults["OTEL_RESOURCE_ATTRIBUTES"] = strings.Join(attributes, ",")
	if config.CaptureContent {
		defaults["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
	}
	if config.MaxCaptureBytes != 0 {
		defaults["KAGENT_OTEL_MAX_CAPTURE_BYTES"] = fmt.Sprint(config.MaxCaptureBytes)
	}
	return p.env.Or(revision.MapEnv(defaults))
}

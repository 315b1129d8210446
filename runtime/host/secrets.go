package host

import (
	"net/url"
	"os"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

// ownSecrets returns the process's keys, whether or not an agent uses them.
func (h *Host) ownSecrets() []string {
	o := &h.opts
	secrets := []string{o.Serving.Token, o.Fallback.APIKey, o.Serving.Push.Key, o.Serving.Push.NotifyToken, o.Serving.Push.NotifyURL}
	if o.Fallback.Model != nil {
		secrets = append(secrets, o.Fallback.Model.APIKey)
	}
	for _, name := range []string{"BRIDLE_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_AD_TOKEN", "AZURE_CLIENT_SECRET"} {
		secrets = append(secrets, o.Env.Get(name))
	}
	for _, pair := range os.Environ() { // an Env cannot be listed
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "BRIDLE_SECRET_") || strings.HasSuffix(name, "_API_KEY") {
			secrets = append(secrets, o.Env.Get(name))
		}
	}
	for _, signal := range []string{"", "TRACES_", "METRICS_", "LOGS_"} {
		variable := "OTEL_EXPORTER_OTLP_" + signal + "HEADERS"
		exported, _ := os.LookupEnv(variable) // what the exporters read
		for header := range strings.SplitSeq(o.Env.Get(variable)+","+exported, ",") {
			name, escaped, _ := strings.Cut(header, "=")
			value, err := url.PathUnescape(strings.TrimSpace(escaped))
			if err == nil && revision.IsCredential(name, value) {
				secrets = append(secrets, value[strings.LastIndex(value, " ")+1:]) // without a scheme
			}
		}
	}
	return secrets
}

// shareSecrets keeps each agent's keys out of the others' sessions.
func (h *Host) shareSecrets(agents []*revision.Revision) {
	if len(agents) < 2 {
		return
	}
	for _, rev := range agents {
		if resolved, err := rev.Resolve(rev.Env(h.opts.Env)); err == nil { // Prepare has reported any error
			h.Redact(resolved.Secrets...)
		}
	}
}

package revision

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

// A Generation is a format of kagent's config.
type Generation string

const (
	// GenerationA is a bare agent object, with the process's settings in variables.
	GenerationA Generation = "A"
	// GenerationB is {"runtime", "agent"} in ProtoJSON, from a controller whose services are in kagent.runtime.v1.
	// The generation after it has the same config.
	GenerationB Generation = "B"
)

// Loaded is what kagent hands to a runtime.
type Loaded struct {
	Revision   *Revision
	Generation Generation
	Runtime    Runtime
	// Unknown lists the keys that are set in the config and that no version of kagent known to us has. Log them.
	Unknown []string
	// Warnings says what the config asks for that Bridle does not do, and what it does instead. Log them.
	Warnings []string
}

// Runtime is the process's settings: the "runtime" object, with variables for what it leaves out.
type Runtime struct {
	ControlPlaneURL string `json:"control_plane_url"` // KAGENT_API_URL
	GatewayURL      string `json:"gateway_url"`       // KAGENT_GATEWAY_URL
	Name            string `json:"name"`              // KAGENT_NAME
	Namespace       string `json:"namespace"`         // KAGENT_NAMESPACE
	LogLevel        string `json:"log_level"`
	Host            string `json:"host"`
	Port            int    `json:"port"` // KAGENT_PORT or PORT; zero is unset
	// MaxContentLength caps a request's bytes. Nil is unset, and zero is no limit.
	MaxContentLength *int64           `json:"max_content_length"`
	TokenPropagation TokenPropagation `json:"token_propagation"`
	Telemetry        *Telemetry       `json:"telemetry"`
	BuiltinTools     BuiltinTools     `json:"builtin_tools"` // already applied to every agent of the revision
}

// TokenPropagation says whether the caller's Authorization header goes on to MCP servers and remote agents.
type TokenPropagation struct {
	Enabled bool `json:"enabled"` // KAGENT_PROPAGATE_TOKEN
	// With STSWellKnownURI the token is first exchanged. These three come from the config alone.
	STSWellKnownURI string   `json:"sts_well_known_uri"`
	Resources       []string `json:"resources"`
	Audiences       []string `json:"audiences"`
}

// Telemetry holds defaults that OTEL_* variables override. A nil signal is off.
type Telemetry struct {
	Traces             *OTLP             `json:"traces"`
	Metrics            *OTLP             `json:"metrics"`
	Logs               *OTLP             `json:"logs"`
	ResourceAttributes map[string]string `json:"resource_attributes"`
	CaptureContent     bool              `json:"capture_content"`
	MaxCaptureBytes    int               `json:"max_capture_bytes"`
}

// OTLP says where one signal is exported.
type OTLP struct {
	Endpoint string  `json:"endpoint"`
	Protocol string  `json:"protocol"`
	Timeout  float64 `json:"timeout"` // seconds
}

// ErrNoConfig means that neither the environment nor the config directory holds a config.
var ErrNoConfig = errors.New("no agent config")

// ConfigDir returns the folder of kagent's config: dir, else KAGENT_CONFIG_DIR, else /config.
func ConfigDir(env Env, dir string) string {
	return cmp.Or(dir, env.Get("KAGENT_CONFIG_DIR"), "/config")
}

// Load reads KAGENT_CONFIG_JSON and KAGENT_AGENT_CARD_JSON or, without the first, config.json and the optional
// agent-card.json in the [ConfigDir].
func Load(env Env, dir string) (*Loaded, error) {
	source := "KAGENT_CONFIG_JSON"
	config, card := []byte(strings.TrimSpace(env.Get(source))), []byte(strings.TrimSpace(env.Get("KAGENT_AGENT_CARD_JSON")))
	if len(config) == 0 {
		dir = ConfigDir(env, dir)
		source = filepath.Join(dir, "config.json")
		var err error
		config, err = os.ReadFile(source)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: KAGENT_CONFIG_JSON is not set and %s does not exist", ErrNoConfig, source)
		} else if err != nil {
			return nil, err
		}
		if len(card) == 0 {
			card, err = os.ReadFile(filepath.Join(dir, "agent-card.json"))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	loaded, err := Parse(config, card, env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return loaded, nil
}

// Parse reads a config of any generation, and a card that may be empty. env completes the Runtime.
func Parse(config, card []byte, env Env) (*Loaded, error) {
	loaded := &Loaded{}
	agent, err := parseConfig(config, loaded)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	if err := loaded.Runtime.fillFromEnv(env); err != nil {
		return nil, err
	}
	if len(card) > 0 {
		card, err = CompactJSON(card)
		if err != nil {
			return nil, fmt.Errorf("agent card: %w", err)
		}
	}
	if tools := loaded.Runtime.BuiltinTools; tools != (BuiltinTools{}) {
		if err := validate(agent, "", 0); err != nil {
			return nil, err
		}
		for each := range agent.All() {
			noShell := each.BuiltinTools.DisableBash || tools.DisableBash
			offline := each.BuiltinTools.Offline || tools.Offline
			each.BuiltinTools = tools
			each.BuiltinTools.Offline = offline
			each.BuiltinTools.DisableBash = noShell
		}
	}
	loaded.Revision, err = New(loaded.Runtime.Namespace, loaded.Runtime.Name, agent, card)
	if err != nil {
		return nil, err
	}
	return loaded, nil
}

func (r *Runtime) fillFromEnv(env Env) error {
	var missing []string
	detach(reflect.ValueOf(r).Elem(), func(text string) string {
		variable, ok := Referent(text)
		if !ok {
			return text
		}
		text, ok = env.Lookup(variable)
		if !ok {
			missing = append(missing, variable)
		}
		return text
	})
	if missing != nil {
		return fmt.Errorf("runtime: these variables are not set: %s", strings.Join(missing, ", "))
	}
	r.ControlPlaneURL = cmp.Or(r.ControlPlaneURL, env.Get("KAGENT_API_URL"))
	r.GatewayURL = cmp.Or(r.GatewayURL, env.Get("KAGENT_GATEWAY_URL"))
	r.Name = cmp.Or(r.Name, env.Get("KAGENT_NAME"))
	r.Namespace = cmp.Or(r.Namespace, env.Get("KAGENT_NAMESPACE"))
	r.TokenPropagation.Enabled = r.TokenPropagation.Enabled || strings.EqualFold(env.Get("KAGENT_PROPAGATE_TOKEN"), "true")
	for _, name := range []string{"KAGENT_PORT", "PORT"} {
		// Kubernetes sets KAGENT_PORT to tcp://… in a namespace that has a Service named kagent.
		if text := env.Get(name); r.Port == 0 && text != "" && !strings.HasPrefix(text, "tcp://") {
			port, err := strconv.ParseUint(text, 10, 16)
			if err != nil {
				return fmt.Errorf("%s is %q, not a port number", name, text)
			}
			r.Port = int(port)
		}
	}
	return nil
}

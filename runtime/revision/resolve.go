package revision

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Env looks up a variable, as os.LookupEnv does. A nil Env has no variables.
type Env func(name string) (string, bool)

// MapEnv returns the Env that holds values.
func MapEnv(values map[string]string) Env {
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
}

// Lookup returns a variable and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	if e == nil {
		return "", false
	}
	return e(name)
}

// Get returns a variable, or "" if it is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Or returns the Env that looks in e first and in next after it.
func (e Env) Or(next Env) Env {
	return func(name string) (string, bool) {
		if value, ok := e.Lookup(name); ok {
			return value, true
		}
		return next.Lookup(name)
	}
}

// WithValues returns the same revision, with more values for its Env to give.
func (r *Revision) WithValues(values Env) *Revision {
	with := *r
	with.values = r.values.Or(values)
	return &with
}

// Env returns the values that were taken out of the revision when it was made, and those of base after them.
// A stored revision of the same agent resolves against it too. A literal header that only the stored revision
// has is left out of its requests, so that removing one server does not end every older session.
func (r *Revision) Env(base Env) Env {
	return r.values.Or(base).Or(func(name string) (string, bool) {
		return "", strings.HasPrefix(name, headerPrefix+"_") && !bytes.Contains(r.config, []byte(Reference(name)))
	})
}

// Resolved is a config whose references have been replaced by values. It must never be stored or logged.
type Resolved struct {
	Config *Agent
	// Secrets lists the credentials in Config, longest first, so that they can be redacted from text before it is stored.
	Secrets []string
	// Settings lists the headers and variables that hold an address or a name, which people write too. Secrets may have them.
	Settings []string
}

// Resolve replaces references by their values, and fills in the providers' variables. It looks in the values
// that were taken out of this revision, and then in env. The error names every variable that is not set.
func (r *Revision) Resolve(env Env) (*Resolved, error) {
	return resolve(r.Config, r.values.Or(env)).finish()
}

// A resolution is a config in which the references that have values have been replaced.
type resolution struct {
	config               *Agent
	missing, fromSecrets []string
}

func resolve(config *Agent, env Env) resolution {
	var missing, fromSecrets []string
	config = copyConfig(config, func(text string) string {
		variable, ok := Referent(text)
		if !ok {
			return text
		}
		value, ok := env(variable)
		if !ok {
			missing = append(missing, variable)
			return text
		}
		if strings.HasPrefix(variable, "BRIDLE_SECRET_") || strings.HasPrefix(variable, "KAGENT_CREDENTIAL_") {
			fromSecrets = append(fromSecrets, strings.TrimSpace(value))
		}
		return value
	})
	for agent := range config.All() {
		for _, m := range agent.Models() {
			if variable, ok := Referent(m.APIKey); ok && m.useUsualKey(env) {
				if i := slices.Index(missing, variable); i >= 0 {
					missing = slices.Delete(missing, i, i+1)
				}
			}
			m.FillFromEnv(env)
		}
	}
	// A Secret made with echo ends in a newline, which no header may hold.
	editSlots(config, "", func(at slot, value string) string {
		if at.kind == envSlot || at.kind == argumentSlot {
			return value
		}
		return strings.TrimSpace(value)
	})
	return resolution{config, missing, fromSecrets}
}

func (r resolution) finish() (*Resolved, error) {
	if len(r.missing) > 0 {
		return nil, missingError(r.config, r.missing)
	}
	for agent := range r.config.All() {
		for _, m := range agent.Models() {
			dropEmpty(m.Headers)
		}
		for _, server := range slices.Concat(agent.HTTPTools, agent.SSETools) {
			dropEmpty(server.Params.Headers)
		}
		for _, remote := range agent.RemoteAgents {
			dropEmpty(remote.Headers)
		}
	}
	return &Resolved{Config: r.config, Secrets: secretsOf(r.config, r.fromSecrets), Settings: settingsOf(r.config)}, nil
}

// useUsualKey replaces the model's key by the provider's usual variable, if that is allowed and set.
func (m *Model) useUsualKey(env Env) bool {
	usual := Model{Type: m.Type, IgnoreEnv: m.IgnoreEnv}
	usual.FillFromEnv(env)
	if usual.APIKey != "" {
		m.APIKey = usual.APIKey
	}
	return usual.APIKey != ""
}

func dropEmpty(headers map[string]string) {
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
}

func missingError(config *Agent, missing []string) error {
	purposes := map[string]string{}
	editSlots(config, "", func(at slot, value string) string {
		if variable, ok := Referent(value); ok {
			purposes[variable] = fmt.Sprintf(" (%s of %s)", at.name, strings.TrimSpace(at.owner))
		}
		return value
	})
	slices.Sort(missing)
	missing = slices.Compact(missing)
	for i, variable := range missing {
		missing[i] += purposes[variable]
	}
	return fmt.Errorf("these variables are not set: %s", strings.Join(missing, ", "))
}

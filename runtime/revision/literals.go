package revision

import (
	"fmt"
	"slices"
)

// WithLiterals returns a decoded revision with the literal credentials of a later draft of its config, which may be
// incomplete or nil. It fails if the draft sends one of the revision's variables to another host, since the variable
// may by now hold that host's key.
func (r *Revision) WithLiterals(draft *Agent) (*Revision, error) {
	if draft == nil {
		return r, nil
	}
	draft = copyConfig(draft, func(text string) string { return text })
	now := variableHosts(draft)
	for variable, hosts := range variableHosts(copyConfig(r.Config, func(text string) string { return text })) {
		if now[variable] != nil && slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(now[variable], host) }) {
			return nil, fmt.Errorf("%s now goes to another address", variable)
		}
	}
	return r.WithValues(MapEnv(extractSecrets(draft))), nil
}

// variableHosts returns where a config sends each of its variables.
func variableHosts(config *Agent) map[string][]string {
	hosts := map[string][]string{}
	editSlots(config, "", func(at slot, value string) string {
		if variable, ok := Referent(value); ok {
			hosts[variable] = append(hosts[variable], hostOf(at.destination))
		}
		return value
	})
	return hosts
}

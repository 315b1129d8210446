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
	now := variableHosts(draft)
	for variable, hosts := range variableHosts(r.Config) {
		if now[variable] != nil && !containsAll(now[variable], hosts) {
			return nil, fmt.Errorf("%s now goes to another address", variable)
		}
	}
	return r.WithValues(MapEnv(extractSecrets(copyOf(draft)))), nil
}

// SendsOnlyAs reports whether the drafts, which may be incomplete or nil, send a variable to every host that the revision does.
func (r *Revision) SendsOnlyAs(variable string, drafts ...*Agent) bool {
	return containsAll(variableHosts(drafts...)[variable], variableHosts(r.Config)[variable])
}

func containsAll(hosts, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(host string) bool { return !slices.Contains(hosts, host) })
}

func copyOf(config *Agent) *Agent {
	return copyConfig(config, func(text string) string { return text })
}

// variableHosts returns where configs send each of their variables.
func variableHosts(configs ...*Agent) map[string][]string {
	hosts := map[string][]string{}
	for _, config := range configs {
		if config == nil {
			continue
		}
		editSlots(copyOf(config), "", func(at slot, value string) string {
			if variable, ok := Referent(value); ok {
				hosts[variable] = append(hosts[variable], hostOf(at.destination))
			}
			return value
		})
	}
	return hosts
}

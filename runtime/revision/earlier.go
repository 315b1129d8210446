package revision

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// WithRedirects returns the same revision, noting the addresses in it that the operator gave in place of the
// configured ones. They apply to earlier revisions too.
func (r *Revision) WithRedirects(addresses ...string) *Revision {
	with := *r
	with.redirects = addresses
	return &with
}

// ResolveEarlier resolves a revision that a session began with, while r is the agent's current one. Only r has
// credentials, and they go only where r sends them: a model or server that needs them is reached as r reaches it,
// and one that r no longer has gets none that r sends to other hosts.
func (r *Revision) ResolveEarlier(earlier *Revision, base Env) (*Resolved, error) {
	env := r.Env(base)
	if earlier.Digest == r.Digest {
		return r.Resolve(env)
	}
	config := copyConfig(earlier.Config, func(text string) string { return text })
	dropMissingLogins(config, env)
	r.lendAccess(config, r.Config, env)
	resolved, current := resolve(config, env), resolve(r.Config, env)

	secrets, hosts := secretsOf(current.config, current.fromSecrets), map[string][]string{}
	editSlots(current.config, "", func(at slot, value string) string {
		if at.kind == keySlot || at.kind == headerSlot && slices.Contains(secrets, value) {
			hosts[value] = append(hosts[value], hostOf(at.destination))
		}
		return value
	})
	editSlots(resolved.config, "", func(at slot, value string) string {
		if allowed := hosts[value]; allowed != nil && at.kind != envSlot && !slices.Contains(allowed, hostOf(at.destination)) {
			return ""
		}
		return value
	})
	return resolved.finish()
}

// dropMissingLogins lets a session go on after a private skill and its Secret are gone. The package may be cached.
func dropMissingLogins(earlier *Agent, env Env) {
	editSlots(earlier, "", func(at slot, value string) string {
		if variable, ok := Referent(value); ok && at.kind == keySlot && strings.HasSuffix(at.owner, "skills") {
			if _, set := env(variable); !set {
				return ""
			}
		}
		return value
	})
}

// hostOf returns a destination that is no URL, such as a provider's name, as it is.
func hostOf(destination string) string {
	if parsed, err := url.Parse(destination); err == nil && parsed.Host != "" {
		return parsed.Scheme + "://" + parsed.Host
	}
	return destination
}

// lendAccess gives the models and servers of an earlier agent the address, credentials and trust of their
// counterparts in the current one. One that has moved and needs no credentials keeps its own address.
func (r *Revision) lendAccess(earlier, current *Agent, env Env) {
	follows := func(from, to string, signsIn bool) bool {
		_, signedURL := Referent(from)
		if variable, ok := Referent(to); ok && slices.Contains(r.redirects, env.Get(variable)) {
			return true
		}
		return from == to || signsIn || signedURL || slices.Contains(r.redirects, to)
	}
	models := maps.Collect(current.Models())
	for role, m := range earlier.Models() {
		if now := models[role]; now != nil && now.Type == m.Type && follows(m.Address(), now.Address(), now.Model == m.Model && m.signsIn(env)) {
			m.takeAccess(now)
		}
	}
	for _, servers := range [][2][]MCPServer{{earlier.HTTPTools, current.HTTPTools}, {earlier.SSETools, current.SSETools}} {
		for i, server := range servers[0] {
			params := &servers[0][i].Params
			now, found := only(servers[1], func(s MCPServer) bool { return s.Name != "" && s.Name == server.Name })
			if found && follows(params.URL, now.Params.URL, len(params.Headers) > 0) {
				params.URL, params.Headers, params.TLS = now.Params.URL, now.Params.Headers, now.Params.TLS
			}
		}
	}
	for i := range earlier.RemoteAgents {
		remote := &earlier.RemoteAgents[i]
		now, found := only(current.RemoteAgents, func(a RemoteAgent) bool { return a.Name == remote.Name })
		if found && follows(remote.URL, now.URL, len(remote.Headers) > 0) {
			remote.URL, remote.Headers = now.URL, now.Headers
		}
	}
	if earlier.Plugins != nil && current.Plugins != nil {
		for i, skill := range earlier.Plugins.Skills {
			if now, found := only(current.Plugins.Skills, func(s Skill) bool { return s.Name == skill.Name }); found {
				earlier.Plugins.Skills[i].Source.Login = now.Source.Login // dropped again if the skill has moved to another host
			}
		}
	}
	for _, child := range earlier.SubAgents {
		if now, found := only(current.SubAgents, func(a *Agent) bool { return a.Name == child.Name }); found {
			r.lendAccess(child, now, env)
		}
	}
}

// only returns the item that matches, if exactly one does.
func only[T any](items []T, matches func(T) bool) (item T, found bool) {
	i := slices.IndexFunc(items, matches)
	if i < 0 || slices.ContainsFunc(items[i+1:], matches) {
		return item, false
	}
	return items[i], true
}

func (m *Model) signsIn(env Env) bool {
	filled := *m
	filled.FillFromEnv(env)
	return filled.hasCredential() || len(m.Headers) > 0
}

func (m *Model) takeAccess(from *Model) {
	m.BaseURL, m.Endpoint, m.AuthURL, m.Headers, m.TLS = from.BaseURL, from.Endpoint, from.AuthURL, from.Headers, from.TLS
	m.IgnoreEnv, m.APIKeyPassthrough, m.Organization = from.IgnoreEnv, from.APIKeyPassthrough, from.Organization
	m.TokenExchange = from.TokenExchange
	theirs := from.credentials()
	for i, credential := range m.credentials() {
		*credential.value = *theirs[i].value
	}
}

package revision

import (
	"maps"
	"net/url"
	"slices"
)

// WithRedirects returns the same revision, noting the addresses in it that the operator gave in place of the
// configured ones. They apply to earlier revisions too.
func (r *Revision) WithRedirects(addresses ...string) *Revision {
	with := *r
	with.redirects = addresses
	return &with
}

// ResolveEarlier resolves a revision that a session began with, while r is the agent's current one. The result
// keeps the earlier prompts and models, but may call only what both revisions allow, with the approvals of both.
// Only r has credentials, and they go only where r sends them.
func (r *Revision) ResolveEarlier(earlier *Revision, base Env) (*Resolved, error) {
	env := r.Env(base)
	if earlier.Digest == r.Digest {
		return r.Resolve(env)
	}
	config := copyConfig(earlier.Config, func(text string) string { return text })
	// It may hold a literal that is now taken for a credential, and is compared with r in the same form.
	env = env.Or(MapEnv(extractSecrets(config)))
	narrow(config, r.Config)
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

// hostOf returns a destination that is no URL, such as a provider's name, as it is.
func hostOf(destination string) string {
	if parsed, err := url.Parse(destination); err == nil && parsed.Host != "" {
		return parsed.Scheme + "://" + parsed.Host
	}
	return destination
}

// lendAccess gives the models of an earlier agent the address, credentials and trust of their counterparts in the
// current one. A model that has been replaced by another, elsewhere, keeps its own address.
func (r *Revision) lendAccess(earlier, current *Agent, env Env) {
	follows := func(from, to string) bool {
		_, signedURL := Referent(from)
		if variable, ok := Referent(to); ok && slices.Contains(r.redirects, env.Get(variable)) {
			return true
		}
		return from == to || signedURL || slices.Contains(r.redirects, to)
	}
	models := maps.Collect(current.Models())
	for role, m := range earlier.Models() {
		if now := models[role]; now != nil && now.Type == m.Type && (now.Model == m.Model || follows(m.Address(), now.Address())) {
			m.takeAccess(now)
		}
	}
	for _, child := range earlier.SubAgents {
		r.lendAccess(child, current.subagent(child.Name), env)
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

func (m *Model) takeAccess(from *Model) {
	m.BaseURL, m.Endpoint, m.AuthURL, m.Headers, m.TLS = from.BaseURL, from.Endpoint, from.AuthURL, from.Headers, from.TLS
	m.IgnoreEnv, m.APIKeyPassthrough, m.Organization = from.IgnoreEnv, from.APIKeyPassthrough, from.Organization
	m.TokenExchange, m.Source = from.TokenExchange, from.Source
	theirs := from.credentials()
	for i, credential := range m.credentials() {
		*credential.value = *theirs[i].value
	}
}

package revision

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Variables that stand for values taken out of a config begin with one of these.
const (
	headerPrefix = "BRIDLE_HEADER"
	valuePrefix  = "BRIDLE_VALUE"
)

type slotKind int

const (
	keySlot slotKind = iota
	headerSlot
	envSlot
	urlSlot
	argumentSlot
)

// A slot is a place in a config that may hold a credential.
type slot struct {
	kind        slotKind
	name        string // of the field, header or variable
	owner       string // the subagent and the part of it
	destination string // where the value is sent
}

// editSlots replaces each non-empty slot of an agent and its subagents by what edit returns.
func editSlots(agent *Agent, path string, edit func(at slot, value string) string) {
	field := func(kind slotKind, name, owner, destination string, value *string) {
		if *value != "" {
			*value = edit(slot{kind, name, path + owner, destination}, *value)
		}
	}
	table := func(kind slotKind, owner, destination string, values map[string]string) {
		for name, value := range values {
			field(kind, name, owner, destination, &value)
			values[name] = value
		}
	}
	endpoint := func(owner string, address *string, headers map[string]string) {
		destination, _ := SplitURL(*address)
		table(headerSlot, owner, destination, headers)
		field(urlSlot, "url", owner, destination, address)
	}
	for role, m := range agent.Models() {
		destination, _ := SplitURL(cmp.Or(m.Address(), string(m.Type)))
		for _, credential := range m.credentials() {
			field(keySlot, credential.key, role, destination, credential.value)
		}
		table(headerSlot, role, destination, m.Headers)
		endpoint(role, &m.BaseURL, nil)
		endpoint(role, &m.Endpoint, nil)
		endpoint(role, &m.AuthURL, nil)
	}
	for _, servers := range [][]MCPServer{agent.HTTPTools, agent.SSETools} {
		for i := range servers {
			endpoint("MCP server "+servers[i].Name, &servers[i].Params.URL, servers[i].Params.Headers)
		}
	}
	for _, server := range agent.StdioTools {
		table(envSlot, "MCP server "+server.Name, server.Command, server.Env)
		previous := "argument"
		for i, argument := range server.Args {
			field(argumentSlot, previous, "MCP server "+server.Name, server.Command, &server.Args[i])
			previous = "argument"
			if strings.HasPrefix(argument, "-") && !strings.Contains(argument, "=") {
				previous = argument
			}
		}
	}
	for i, remote := range agent.RemoteAgents {
		endpoint("remote agent "+remote.Name, &agent.RemoteAgents[i].URL, remote.Headers)
	}
	for _, source := range agent.Plugins.sources() {
		if login := source.Login; login != nil {
			destination, _, _ := strings.Cut(strings.TrimPrefix(source.OCI, "oci://"), "/")
			if source.Git != nil {
				destination, _ = SplitURL(source.Git.URL)
			}
			field(keySlot, "token", "skills", destination, &login.Token)
			field(keySlot, "ssh_key", "skills", destination, &login.SSHKey)
			for i := range login.DockerConfigs {
				field(keySlot, "docker_configs", "skills", destination, &login.DockerConfigs[i])
			}
		}
		if source.Git != nil {
			endpoint("skills", &source.Git.URL, nil)
		}
		if source.S3 != nil {
			endpoint("skills", &source.S3.Endpoint, nil)
		}
	}
	for _, child := range agent.SubAgents {
		editSlots(child, path+child.Name+"/", edit)
	}
}

func (p *Plugins) sources() (sources []Source) {
	if p == nil {
		return nil
	}
	for _, skill := range p.Skills {
		sources = append(sources, skill.Source)
	}
	for _, plugin := range p.Plugins {
		sources = append(sources, plugin.Source)
	}
	return sources
}

// extractSecrets replaces literal credentials by references, and returns their values. A variable is named after
// where its value goes and not after its position, so an older revision never gets a value meant for another host.
func extractSecrets(config *Agent) map[string]string {
	values, seen := map[string]string{}, map[slot]int{}
	editSlots(config, "", func(at slot, value string) string {
		if _, ok := Referent(value); ok {
			return value
		}
		if credentials, mixed := at.find(value); mixed && len(credentials) == 0 {
			return value
		}
		seen[at]++
		prefix := valuePrefix
		if at.kind == headerSlot {
			prefix = headerPrefix
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", at.owner, at.destination, at.name, seen[at]))
		variable := VariableName(prefix, at.name, hex.EncodeToString(sum[:6]))
		values[variable] = value
		return Reference(variable)
	})
	return values
}

// find returns the credentials in a value, if the slot is one that seldom holds any.
func (s slot) find(value string) (credentials []string, mixed bool) {
	switch s.kind {
	case urlSlot:
		_, credentials = SplitURL(value)
		return credentials, true
	case argumentSlot:
		return ArgumentCredentials(s.name, value), true
	}
	return nil, false
}

// injectedCredential is what kagent puts in place of a key that its egress gateway adds.
const injectedCredential = "kagent-credential-injected"

// secretsOf lists the credentials of a resolved config, longest first. Short values, and ordinary ones such as
// a media type, are left out: redacting those from a conversation would damage it and protect nothing.
func secretsOf(config *Agent, secrets []string) []string {
	const shortest = 8
	editSlots(config, "", func(at slot, value string) string {
		if credentials, mixed := at.find(value); mixed {
			secrets = append(secrets, credentials...)
			return value
		}
		if at.kind == keySlot || IsCredential(at.name, value) || slices.Contains(secrets, value) {
			secrets = append(secrets, value)
			if _, token, ok := strings.Cut(value, " "); ok && at.kind == headerSlot {
				secrets = append(secrets, token)
			}
		}
		secrets = append(secrets, innerCredentials(value, 0)...)
		return value
	})
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < shortest || s == injectedCredential })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(secrets)
}

// settingsOf lists the values of a resolved config for which isSetting holds.
func settingsOf(config *Agent) (settings []string) {
	editSlots(config, "", func(at slot, value string) string {
		if trimmed := strings.TrimSpace(value); (at.kind == headerSlot || at.kind == envSlot) && isSetting(at.name, trimmed) {
			settings = append(settings, trimmed)
		}
		return value
	})
	return settings
}

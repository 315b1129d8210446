package revision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestTokenExchangeInBothGenerations(t *testing.T) {
	const exchange = `"token_exchange": {"type": "GDCHServiceAccount", "gdch_service_account": {"service_account_path": "/gdch-creds/key", "audience": "a"}}`
	want := revision.TokenExchange{Type: revision.GDCHServiceAccount, GDCH: revision.GDCHAccount{KeyPath: "/gdch-creds/key", Audience: "a"}}
	for _, config := range []string{`{"model": {"type": "openai", ` + exchange + `}}`, `{"agent": {"model": {"openai": {` + exchange + `}}}}`} {
		m := resolve(t, stored(t, parse(t, config).Revision), env("OPENAI_API_KEY", "not for this model")).Config.Model
		if m.TokenExchange != want || m.APIKey != "" {
			t.Errorf("%s gives %+v", config, m)
		}
	}
}

func TestSandboxKeys(t *testing.T) {
	for keys, want := range map[string]string{
		`"network": {"allowed_domains": ["a"]}`:  "no shell: true, .*network: Bridle cannot confine",
		`"network": {}`:                          "no shell: false, []",
		`"execute_code": true`:                   "no shell: false, .*execute_code has no effect",
		`"execute_code": false, "network": null`: "no shell: false, .*[]",
	} {
		agent := `{` + anyModel + `, ` + keys + `}`
		for _, config := range []string{agent, `{"runtime": {"builtin_tools": {"disable_ask_user": true}}, "agent": ` + agent + `}`} {
			loaded := parse(t, config)
			got := fmt.Sprint("no shell: ", stored(t, loaded.Revision).Config.BuiltinTools.DisableBash, ", ", loaded.Warnings)
			if start, rest, _ := strings.Cut(want, ".*"); !strings.HasPrefix(got, start) || !strings.Contains(got, rest) || loaded.Unknown != nil {
				t.Errorf("%s: got %s and unknown keys %v, want %s", config, got, loaded.Unknown, want)
			}
		}
	}
}

func TestAllowedDomainsBindSubagents(t *testing.T) {
	config := parse(t, `{`+anyModel+`, "network": {"allowed_domains": ["a"]}, "sub_agents": [{"name": "child", `+anyModel+`}]}`).Revision.Config
	if !config.SubAgents[0].BuiltinTools.DisableBash {
		t.Error("the subagent has a shell")
	}
	if _, err := revision.Parse([]byte(`{`+anyModel+`, "network": {"allowed_domains": ["a"]}, "sub_agents": [null]}`), nil, nil); err == nil {
		t.Error("a null subagent is accepted")
	}
}

func TestLoginsOfSkillsAreReferences(t *testing.T) {
	withSkills := func(host, token string) *revision.Revision {
		return parse(t, `{`+anyModel+`, "agent_plugins": {"skills": [
			{"name": "a", "source": {"git": {"url": "https://`+host+`/a"}, "login": {"token": "`+token+`", "ssh_key": "hidden-key"}}},
			{"name": "b", "source": {"oci": "`+host+`/b", "login": {"docker_configs": ["hidden-config"]}}}]}}`).Revision
	}
	rev := withSkills("one.example", "hidden-token")
	if got := fmt.Sprint(resolve(t, stored(t, rev), rev.Env(nil)).Secrets); strings.Contains(string(rev.Encode()), "hidden") || got != "[hidden-config hidden-token hidden-key]" {
		t.Errorf("the secrets of %s are %s", rev.Encode(), got)
	}
	for host, want := range map[string]string{"one.example": "[hidden-config rotated-token hidden-key]", "two.example": "[]"} {
		earlier, err := withSkills(host, revision.Reference("RENAMED")).ResolveEarlier(stored(t, rev), env("RENAMED", "rotated-token"))
		if err != nil || fmt.Sprint(earlier.Secrets) != want {
			t.Errorf("with the skills now at %s, an older session has %v (%v)", host, earlier, err)
		}
	}
	if earlier, err := parse(t, `{`+anyModel+`}`).Revision.ResolveEarlier(stored(t, rev), nil); err != nil || len(earlier.Secrets) > 0 {
		t.Errorf("with the skills gone, an older session has %v (%v)", earlier, err)
	}
}

func TestNoAllowedDomainsMeansNoNetwork(t *testing.T) {
	config := parse(t, `{`+anyModel+`, "network": {"allowed_domains": []}, "sub_agents": [{"name": "child", `+anyModel+`}]}`).Revision.Config
	for agent := range config.All() {
		if !agent.BuiltinTools.Offline {
			t.Errorf("the shell of %q has the network", agent.Name)
		}
	}
}

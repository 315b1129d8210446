package revision_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestAnEarlierRevisionKeepsWorkingAndNoKeyGoesAstray(t *testing.T) {
	const before, after, gone = "http://before.example", "http://after.example", "gone"
	key := revision.Reference("BRIDLE_SECRET_KEY")
	env := revision.MapEnv(map[string]string{"BRIDLE_SECRET_KEY": "the-new-key", "OPENAI_API_KEY": "the-usual-key"})
	// An end is a model and an MCP server of a subagent, with one name, address and key.
	type end struct{ name, url, key string }
	build := func(instruction string, e end, usualKey bool) *revision.Revision {
		server := revision.MCPServer{Name: e.name, Params: revision.MCPParams{URL: e.url}}
		if e.key != "" {
			server.Params.Headers = map[string]string{"X-Key": e.key}
		}
		rev, err := revision.New("", "a", &revision.Agent{
			Instruction: instruction, Model: &revision.Model{Type: revision.Ollama, Model: "root"},
			SubAgents: []*revision.Agent{{
				Name: "child", HTTPTools: []revision.MCPServer{server},
				Model: &revision.Model{Type: revision.OpenAI, Model: e.name, BaseURL: e.url, APIKey: e.key, IgnoreEnv: !usualKey},
			}},
		}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return rev
	}
	for name, c := range map[string]struct {
		earlier, current     end
		usualKey, redirected bool
		model, server        string
	}{
		"a rotated key":         {earlier: end{"m", before, "the-old-key"}, current: end{"m", before, "another-key"}, model: before + " another-key"},
		"a renamed Secret":      {earlier: end{"m", before, revision.Reference("GONE")}, current: end{"m", before, key}, model: before + " the-new-key"},
		"moved, with a key":     {earlier: end{"m", before, key}, current: end{"m", after, key}, model: after + " the-new-key"},
		"moved, with a literal": {earlier: end{"m", before, "the-old-key"}, current: end{"m", after, "another-key"}, model: after + " another-key"},
		"moved, with no key":    {earlier: end{"m", before, ""}, current: end{"m", after, key}, model: after + " the-new-key"},
		"redirected":            {earlier: end{"m", before, ""}, current: end{"m", after, ""}, redirected: true, model: after},
		"replaced":              {earlier: end{"m", before, key}, current: end{"other", after, key}, model: before, server: gone},
		"replaced on one host":  {earlier: end{"m", before, key}, current: end{"other", before + "/v2", key}, model: before + " the-new-key", server: gone},
		"moved, usual key":      {earlier: end{"m", before, ""}, current: end{"m", after, ""}, usualKey: true, model: after + " the-usual-key", server: after},
		"replaced, usual key":   {earlier: end{"m", before, ""}, current: end{"other", after, ""}, usualKey: true, model: before, server: gone},
	} {
		t.Run(name, func(t *testing.T) {
			stored, err := revision.Decode(build("old", c.earlier, c.usualKey).Encode())
			if err != nil {
				t.Fatal(err)
			}
			current := build("new", c.current, c.usualKey)
			if c.redirected {
				current = current.WithRedirects(after)
			}
			resolved, err := current.ResolveEarlier(stored, env)
			if err != nil {
				t.Fatal(err)
			}
			if c.server == "" {
				c.server = c.model
			}
			m := resolved.Config.SubAgents[0].Model
			model, server := strings.TrimSpace(m.BaseURL+" "+m.APIKey), gone
			for _, each := range resolved.Config.SubAgents[0].HTTPTools {
				server = strings.TrimSpace(each.Params.URL + " " + each.Params.Headers["X-Key"])
			}
			if model != c.model || server != c.server || m.Model != "m" || resolved.Config.Instruction != "old" {
				t.Errorf("model %s at %q, server at %q, prompt %q", m.Model, model, server, resolved.Config.Instruction)
			}
		})
	}
}

func TestAnEarlierRevisionCallsOnlyWhatBothAllow(t *testing.T) {
	server := func(name, host string, tools ...string) revision.MCPServer {
		return revision.MCPServer{Name: name, Params: revision.MCPParams{URL: "http://" + host + ".example"}, Tools: tools}
	}
	gated := func(s revision.MCPServer) revision.MCPServer { s.Approval.All = true; return s }
	plugin := func(dir string, skills ...string) revision.Plugin {
		return revision.Plugin{Source: revision.Source{Directory: dir}, Skills: skills}
	}
	type servers = []revision.MCPServer
	for name, c := range map[string]struct{ earlier, current, want revision.Agent }{
		"no tool in common is not all tools": {
			earlier: revision.Agent{HTTPTools: servers{server("k8s", "a", "get")}}, current: revision.Agent{HTTPTools: servers{server("k8s", "a", "wipe")}},
		},
		"split in two entries, on another transport": {
			earlier: revision.Agent{HTTPTools: servers{server("k8s", "a")}},
			current: revision.Agent{SSETools: servers{server("k8s", "b", "get"), gated(server("k8s", "b", "wipe"))}},
			want:    revision.Agent{SSETools: servers{server("k8s", "b", "get"), gated(server("k8s", "b", "wipe"))}},
		},
		"renamed, and no longer gated": {
			earlier: revision.Agent{HTTPTools: servers{gated(server("k8s", "a"))}}, current: revision.Agent{HTTPTools: servers{server("kube", "a"), server("new", "b")}},
			want: revision.Agent{HTTPTools: servers{gated(server("k8s", "a"))}},
		},
		"a command": {
			earlier: revision.Agent{StdioTools: []revision.StdioServer{{Name: "fs", Command: "v1"}, {Name: "sh", Command: "sh"}}},
			current: revision.Agent{StdioTools: []revision.StdioServer{{Name: "fs", Command: "v2", Tools: []string{"read"}}}},
			want:    revision.Agent{StdioTools: []revision.StdioServer{{Name: "fs", Command: "v2", Tools: []string{"read"}}}},
		},
		"built-in tools and plugins": {
			earlier: revision.Agent{
				Memory: &revision.Memory{}, SkillsDir: "/skills", BuiltinTools: revision.BuiltinTools{DisableAskUser: true},
				Plugins: &revision.Plugins{Plugins: []revision.Plugin{plugin("same", "a", "b"), plugin("v1")}},
			},
			current: revision.Agent{
				BuiltinTools: revision.BuiltinTools{DisableBash: true, Workspace: true},
				Plugins:      &revision.Plugins{Plugins: []revision.Plugin{plugin("same", "b", "c"), plugin("v2")}},
			},
			want: revision.Agent{
				BuiltinTools: revision.BuiltinTools{DisableAskUser: true, DisableBash: true},
				Plugins:      &revision.Plugins{Plugins: []revision.Plugin{plugin("same", "b")}},
			},
		},
	} {
		build := func(config revision.Agent) *revision.Revision {
			config.Model = &revision.Model{Type: revision.Ollama, Model: "m"}
			rev, err := revision.New("", "a", &config, nil)
			if err != nil {
				t.Fatal(err)
			}
			return rev
		}
		resolved, err := build(c.current).ResolveEarlier(build(c.earlier), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := build(*resolved.Config), build(c.want); got.Digest != want.Digest {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got.Encode(), want.Encode())
		}
	}
}

package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

const shortVariable = "BRIDLE_SECRET_LLM_KEY"

// keyedModel is a default-model-config at a host of its own, with the key "key" of a Secret.
func keyedModel(namespace, secret string) string {
	return v2("ModelConfig", namespace+"/default-model-config",
		"model: m, apiKeySecret: "+secret+`, apiKeySecretKey: key, openAI: {baseUrl: "https://`+namespace+`.example"}`)
}

func TestAVariableServesOneSecret(t *testing.T) {
	a := agent("team-a/a", "") + keyedModel("team-a", "llm")
	both, mine := a+keyedModel("team-b", "llm"), names{"model.api_key": "hidden"}
	short, long := names{shortVariable: "hidden"}, names{shortVariable: "other", "BRIDLE_SECRET_TEAM_A_LLM_KEY": "hidden"}
	header := func(id, secret, key string) string {
		return server(id, `url: "https://s.example", headersFrom: [{name: K, valueFrom: {type: Secret, name: `+secret+", key: "+key+"}}]")
	}
	runCases(t, map[string]compileCase{
		"short":                   {manifests: a, env: short, config: mine},
		"long before short":       {manifests: a, env: long, config: mine},
		"one Secret, used twice":  {manifests: a + header("team-a/s", "llm", "key"), env: short, config: mine},
		"two namespaces":          {manifests: both, env: short, error: `set BRIDLE_SECRET_TEAM_A_LLM_KEY…could also mean key "key" of Secret team-b/llm`},
		"each its own":            {manifests: both, env: long, config: mine},
		"the other is given":      {manifests: both + secret("team-b/llm", "key: other"), env: short, config: mine},
		"mine is given":           {manifests: both + secret("team-a/llm", "key: hidden"), env: names{shortVariable: "other"}, config: mine},
		"another's header":        {manifests: a + header("team-b/s", "llm", "key"), env: short, error: "is not read"},
		"same in upper case":      {manifests: a + header("team-a/s", "llm", "KEY"), env: long, error: "add the Secret with -f or rename it"},
		"long is another's short": {manifests: a + keyedModel("team-b", "team-a-llm"), env: names{shortVariable: "hidden", "BRIDLE_SECRET_TEAM_A_LLM_KEY": "other"}, config: mine},
		"optional key":            {manifests: both, env: short, options: options{URLs: names{"default-model-config": "http://127.0.0.1:1"}}, warning: "no key is sent", config: names{"model.api_key": ""}},
	})
}

func TestAnOlderRevisionGetsItsOwnNamespacesSecret(t *testing.T) {
	compileWith := func(manifests string, env names) *revision.Revision {
		return compile(t, load(t, options{Stdin: strings.NewReader(manifests), Env: revision.MapEnv(env)}, "-"), "team-a/a")
	}
	earlier := compileWith(agent("team-a/a", "")+keyedModel("team-a", "llm"), names{shortVariable: "x"})
	wantText(t, string(earlier.Encode()), shortVariable)
	moved := v2("ModelConfig", "team-a/default-model-config", "provider: Ollama, model: m")
	for _, c := range []struct {
		model string
		env   names
		want  string
	}{
		{keyedModel("team-a", "llm"), names{shortVariable: "b", "BRIDLE_SECRET_TEAM_A_LLM_KEY": "a"}, "a"},
		{moved, names{shortVariable: "b", "BRIDLE_SECRET_TEAM_A_LLM_KEY": "a"}, "a"},
		{moved, names{shortVariable: "b"}, ""},
	} {
		current := compileWith(agent("team-a/a", "")+c.model+keyedModel("team-b", "llm"), c.env)
		resolved, err := current.ResolveEarlier(earlier, revision.MapEnv(c.env))
		if err != nil || resolved.Config.Model.APIKey != c.want {
			t.Errorf("with %v: got %+v, %v; want the key %q", c.env, resolved, err, c.want)
		}
	}
}

func TestEveryModelOfTheFlagUsesItsGateway(t *testing.T) {
	manifests := agent("a", calls("b")) + agent("b", "modelConfig: other")
	given := options{Model: "openai/m", URLs: names{"default-model-config": "http://127.0.0.1:1"}}
	runCases(t, map[string]compileCase{
		"absent": {manifests: manifests, options: given, env: names{"OPENAI_API_KEY": "hidden"}, config: names{"sub_agents.0.model.base_url": "http://127.0.0.1:1"}},
		"with a key of its own": {
			manifests: manifests + v2("ModelConfig", "other", "model: m, apiKeySecret: k, apiKeySecretKey: k") + secret("k", "k: hidden"),
			options:   given, config: names{"sub_agents.0.model.base_url": ""},
		},
	})
}

func TestAVariableStaysWithItsSecretOverReloads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.yaml")
	declare := func(namespace string) {
		rig.Must(t, os.WriteFile(path, []byte(agent(namespace+"/a", "")+keyedModel(namespace, "llm")), 0o600))
	}
	declare("team-a")
	set := load(t, options{Env: revision.MapEnv(names{shortVariable: "team-a's"})}, path)
	for _, namespace := range []string{"team-b", "team-b", "team-a"} {
		declare(namespace)
		var err error
		set, err = set.Reload()
		rig.Must(t, err)
		if _, _, err := set.Compile("a"); (err == nil) != (namespace == "team-a") {
			t.Errorf("%s: %v", namespace, err)
		}
	}
}

package revision

import (
	"strings"
	"testing"
)

func TestModeSpellings(t *testing.T) {
	parse := func(mode string) (*Loaded, error) {
		const model = `"model":{"model":"m","openai":{}}`
		return Parse([]byte(`{"agent":{`+model+`,"sub_agents":[{"name":"a","mode":"`+mode+`",`+model+`}]}}`), nil, nil)
	}
	for text, want := range map[string]Mode{
		"AsTool": AsTool, "SUB_AGENT_MODE_AS_TOOL": AsTool, "Transfer": Transfer, "SUB_AGENT_MODE_TRANSFER": Transfer,
		"SUB_AGENT_MODE_UNSPECIFIED": "",
	} {
		loaded, err := parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := loaded.Revision.Config.SubAgents[0].Mode; got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
	if _, err := parse("Swarm"); err == nil || !strings.Contains(err.Error(), `sub_agents[0].mode`) || !strings.Contains(err.Error(), "want tool or transfer") {
		t.Errorf("an unknown mode: %v", err)
	}
}

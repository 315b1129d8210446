package revision_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestANearMissOfARestrictionIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`"http_tools": [{"params": {"url": "http://s"}, "requires_approval": true}]`: "http_tools[0].requires_approval",
		`"http_tools": [{"params": {"url": "http://s"}, "requireApproval": ["t"]}]`:  "as require_approval",
		`"http_tools": [{"params": {"url": "http://s", "tools": ["t"]}}]`:            "params.tools",
		`"stdio_tools": [{"command": "c", "tool_names": ["t"]}]`:                     "as tools",
		`"network": {"allowed_domain": []}`:                                          "as allowed_domains",
		`"builtin_tools": {"disable_bsh": true}`:                                     "as disable_bash",
		`"descriptoin": "d", "requires_approval": false`:                             "",
	} {
		agent := `{"model": {"type": "ollama", "model": "m"}, ` + fields + "}"
		for _, config := range []string{agent, `{"agent": ` + agent + "}"} {
			_, err := revision.Parse([]byte(config), nil, nil)
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", config, err, want)
			}
		}
	}
}

package revision_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestRouteLeavesOutOnlyNamedCredentials(t *testing.T) {
	for line, counts := range map[string]bool{
		"https://s.example/clusters/VALUE/mcp": true, "https://u:VALUE@s.example/": false, "https://VALUE:p@s.example/": true,
		"https://s.example/?a=1&token=VALUE": false, "https://s.example/?token=1&a=VALUE": true,
		"srv|--token|VALUE": false, "srv|--token=VALUE": false, "srv|--token=t|VALUE": true, "srv|--context|VALUE": true,
		"srv|--token-file|VALUE": true, "srv|--header|Authorization: VALUE": false, "srv|postgres://u:VALUE@db/x": false,
	} {
		if got := revision.Route(strings.Split(line, "|"), nil); strings.Contains(got, "VALUE") != counts {
			t.Errorf("%s gives %s", line, got)
		}
	}
}

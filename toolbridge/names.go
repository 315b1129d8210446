package toolbridge

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/toolbridge/internal/mcpclient"
)

// maxName is the longest tool name that every provider takes.
const maxName = 64

// A candidate is a tool with the name that it asks for.
type candidate struct {
	name   string
	server *server // nil for a remote agent or a built-in tool
	tool   *Tool   // nil while the server is down
}

// nameTools gives each tool a legal name of its own. When MCP servers clash, all of them get a prefix.
// If the first kept the bare name, an approval of that name could run another server's tool while the first is down.
func nameTools(candidates []candidate, reserved []string) (tools []*Tool, warnings []string) {
	candidates = mergeRepeats(candidates)
	taken, wishes := map[string]bool{}, map[string]int{}
	for _, name := range reserved {
		taken[name] = true
		wishes[name]++
	}
	for _, c := range candidates {
		wishes[c.name]++
	}
	names := make([]string, len(candidates))
	for i, c := range candidates {
		if legal(c.name) == c.name && !taken[c.name] && (c.server == nil || wishes[c.name] == 1) {
			names[i], taken[c.name] = c.name, true
		}
	}
	for i, c := range candidates {
		if names[i] == "" {
			wanted := c.name
			if c.server != nil && wishes[c.name] > 1 {
				wanted = c.server.prefix + "_" + c.name
			}
			name := legal(wanted)
			for try := 0; taken[name]; try++ {
				name = withHash(legal(wanted), fmt.Sprint(wanted, try))
			}
			names[i], taken[name] = name, true
		}
		if c.tool == nil {
			continue
		}
		if names[i] != c.name {
			if wishes[c.name] > 1 {
				warnings = append(warnings, fmt.Sprintf("several tools are named %q, so one is offered as %q", c.name, names[i]))
			}
			tool, spec := *c.tool, *c.tool.Spec
			// Nothing is left of a name in another script.
			if c.server != nil && strings.ContainsFunc(c.name, func(r rune) bool { return r > unicode.MaxASCII }) {
				spec.Description = strings.TrimSpace("(" + c.name + ") " + spec.Description)
			}
			spec.Name, tool.Spec, c.tool = names[i], &spec, &tool
		}
		tools = append(tools, c.tool)
	}
	return tools, warnings
}

// mergeRepeats keeps one of a tool that several entries for the same server allow. It needs approval if any says so.
func mergeRepeats(candidates []candidate) []candidate {
	type origin struct {
		server mcpclient.Key
		name   string
	}
	first := make(map[origin]*Tool, len(candidates))
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		if c.server == nil {
			return false
		}
		key := origin{c.server.key, c.name}
		tool, repeated := first[key]
		if !repeated || tool == nil {
			first[key] = c.tool
			return repeated && c.tool == nil
		}
		tool.NeedsApproval = tool.NeedsApproval || c.tool != nil && c.tool.NeedsApproval
		tool.Searchable = tool.Searchable && c.tool != nil && c.tool.Searchable
		return true
	})
}

// legal returns a name of letters, digits, "_" and "-" that begins with a letter or "_".
func legal(name string) string {
	repaired := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if repaired == "" || repaired[0] <= '9' {
		repaired = "_" + repaired
	}
	if len(repaired) > maxName {
		return withHash(repaired, name)
	}
	return repaired
}

func withHash(name, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return name[:min(len(name), maxName-len(suffix))] + suffix
}

package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
)

// FindServer returns the MCP server called name or namespace/name, whether or not an agent uses it, and the
// result that resolves it. If the server does not compile, the error is a diag.Findings.
func (s *Set) FindServer(name string) (*Result, Server, error) {
	servers := slices.Concat(s.names[kindRemoteServer], s.names[kindMCPServer])
	isOther := func(k key) bool { return name != k.name && name != k.id() }
	matches := slices.DeleteFunc(slices.Clone(servers), isOther)
	if len(matches) == 0 { // a Service often has the name of the server that is in front of it
		matches = slices.DeleteFunc(slices.Clone(s.names[kindService]), isOther)
	}
	switch {
	case len(matches) > 1:
		return nil, Server{}, fmt.Errorf("%q is the name of several MCP servers; choose one of %s, or an agent's with --agent", name, listIDs(matches))
	case len(matches) == 0 && len(servers) == 0:
		return nil, Server{}, fmt.Errorf("there is no MCP server in %s%s", strings.Join(s.paths, ", "), s.unreadableHint())
	case len(matches) == 0:
		var names []string
		for _, k := range servers {
			names = append(names, k.name)
		}
		return nil, Server{}, fmt.Errorf("there is no MCP server %q%s; the servers are %s%s", name, textx.Hint(name, names), listIDs(servers), s.unreadableHint())
	}
	k := matches[0]
	c, r := s.newCompilation(Agent{}), s.resources[k]
	c.root = k
	c.env = c.secretValues(k.namespace).Or(s.options.Env)
	server := Server{Name: Name{k.name, r.Position}, Config: c.server(r, r.Value, k, nil), NeedsToken: c.needsToken(k)}
	_, err := c.Split()
	return &c.Result, server, err
}

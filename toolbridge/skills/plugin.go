package skills

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

const (
	pluginSchema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
	mcpSchema    = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"
)

type plugin struct{ name, root, data string }

// A pluginFile is plugin.json or mcp.json.
type pluginFile struct {
	Schema  string                    `json:"$schema"`
	Name    string                    `json:"name"`
	Servers map[string]jsontext.Value `json:"mcpServers"`
}

func readPluginFile(dir, name, schema string) (file pluginFile, err error) {
	text, err := readText(dir, name)
	if err != nil {
		return file, err
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return pluginFile{}, fmt.Errorf("%s: %w", name, err)
	}
	if file.Schema != schema {
		return pluginFile{}, fmt.Errorf("%s: $schema must be %q, not %q", name, schema, file.Schema)
	}
	return file, nil
}

func (c *catalog) addPlugin(dir string, enabled []string, dataDir string) error {
	manifest, err := readPluginFile(dir, "plugin.json", pluginSchema)
	if err != nil {
		return err
	}
	p := plugin{name: manifest.Name, root: dir}
	if !isFileName(p.name) || len(p.name) > 64 || strings.Trim(p.name, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
		return fmt.Errorf(`plugin.json: the name %q must be 1 to 64 lower-case letters, digits, "." and "-"`, p.name)
	}
	if slices.Contains(c.plugins, p.name) {
		return fmt.Errorf("another plugin has the name %q", p.name)
	}
	c.plugins = append(c.plugins, p.name)
	p.data, err = filepath.Abs(filepath.Join(dataDir, p.name))
	if err != nil {
		return err
	}
	for _, name := range enabled {
		c.report(c.addPluginSkill(p, name), "skill %q of plugin %s", name, p.name)
	}

	// A fault in mcp.json or in one of its servers leaves the rest of the plugin usable.
	config, err := readPluginFile(dir, "mcp.json", mcpSchema)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		c.warnings = append(c.warnings, fmt.Errorf("plugin %s: %w", p.name, err))
	}
	for _, name := range slices.Sorted(maps.Keys(config.Servers)) {
		if err := p.addServer(&c.servers, name, config.Servers[name]); err != nil {
			c.warnings = append(c.warnings, fmt.Errorf("plugin %s: MCP server %q: %w", p.name, name, err))
		}
	}
	return nil
}

func (c *catalog) addPluginSkill(p plugin, name string) error {
	dir, err := within(p.root, "skills/"+name)
	if errors.Is(err, os.ErrNotExist) {
		names, _ := skillsIn(filepath.Join(p.root, "skills"))
		return fmt.Errorf("there is no such skill%s", textx.Hint(name, names))
	}
	if err != nil {
		return err
	}
	return c.addSkill(name, dir)
}

type server struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Dir     string            `json:"cwd"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

func (p plugin) addServer(to *toolbridge.Servers, name string, entry jsontext.Value) error {
	var s server
	if err := json.Unmarshal(entry, &s, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	name = p.name + "-" + name
	remote := revision.MCPServer{Name: name, Params: revision.MCPParams{URL: s.URL, Headers: s.Headers}}
	switch {
	case s.Type == "stdio":
		stdio, err := p.stdio(name, s)
		if err != nil {
			return err
		}
		to.Stdio = append(to.Stdio, stdio)
	case s.Type != "streamable-http" && s.Type != "sse":
		return fmt.Errorf("the type %q is not stdio, streamable-http or sse", s.Type)
	case !safeURL(s.URL):
		return errors.New("url must be https, or http on loopback, and hold no user or fragment")
	case s.Type == "sse":
		to.SSE = append(to.SSE, remote)
	default:
		to.HTTP = append(to.HTTP, remote)
	}
	return nil
}

func safeURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && u.User == nil && u.Fragment == "" && (u.Scheme == "https" || u.Scheme == "http" && httpx.IsLoopback(u.Hostname()))
}

func (p plugin) stdio(name string, s server) (out revision.StdioServer, err error) {
	out = revision.StdioServer{Name: name, Command: s.Command, Env: map[string]string{"PLUGIN_ROOT": p.root, "PLUGIN_DATA": p.data}}
	if inside, ok := strings.CutPrefix(s.Command, "./"); ok {
		out.Command, err = within(p.root, inside)
		if err != nil {
			return out, err
		}
	} else if s.Command == "" || strings.ContainsAny(s.Command, "/\\ \t\r\n") {
		return out, errors.New("command must be a program's name, or a path that starts with ./")
	}
	expand := strings.NewReplacer("${PLUGIN_ROOT}", p.root, "${PLUGIN_DATA}", p.data).Replace
	for _, arg := range s.Args {
		out.Args = append(out.Args, expand(arg))
	}
	for key, value := range s.Env {
		if _, reserved := out.Env[key]; reserved {
			return out, fmt.Errorf("env cannot set %s", key)
		}
		out.Env[key] = expand(value)
	}
	if err := os.MkdirAll(p.data, 0o700); err != nil {
		return out, err
	}
	switch base, inside, _ := strings.Cut(cmp.Or(s.Dir, "."), "/"); {
	case base == "." || base == "${PLUGIN_ROOT}":
		out.Dir, err = within(p.root, inside)
	case base == "${PLUGIN_DATA}" && filepath.IsLocal(cmp.Or(inside, ".")):
		out.Dir = filepath.Join(p.data, inside)
		err = os.MkdirAll(out.Dir, 0o700)
	default:
		err = errors.New("cwd must be inside ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}")
	}
	return out, err
}

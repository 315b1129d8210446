package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/internal/builtin"
)

const (
	skillFile           = "SKILL.md"
	maxTextBytes        = 1 << 20
	maxHeaderBytes      = 16 << 10
	maxDescriptionBytes = 4 << 10
	parallelFetches     = 4
)

// A catalog is what an agent's packages hold at one moment.
type catalog struct {
	skills  []skill
	servers toolbridge.Servers
	plugins []string
	// A problem makes a skill or plugin unusable. A warning is about a plugin's MCP server, which is passed over.
	problems, warnings []error
}

type skill struct{ name, dir, description, instructions string }

func (l *Library) load(ctx context.Context, agent *revision.Agent) *catalog {
	config := cmp.Or(agent.Plugins, &revision.Plugins{})
	var sources []revision.Source
	for _, skill := range config.Skills {
		sources = append(sources, skill.Source)
	}
	for _, plugin := range config.Plugins {
		sources = append(sources, plugin.Source)
	}
	dirs, errs := make([]string, len(sources)), make([]error, len(sources))
	var fetches errgroup.Group
	fetches.SetLimit(parallelFetches)
	for i, source := range sources {
		fetches.Go(func() error {
			dirs[i], errs[i] = l.cache.folder(ctx, source)
			return nil
		})
	}
	_ = fetches.Wait() // Each error is in errs.

	c := &catalog{}
	for i, err := range errs {
		if i < len(config.Skills) {
			if err == nil {
				err = c.addSkill(config.Skills[i].Name, dirs[i])
			}
			c.report(err, "skill %q", config.Skills[i].Name)
			continue
		}
		n := i - len(config.Skills)
		if err == nil {
			err = c.addPlugin(dirs[i], config.Plugins[n].Skills, cmp.Or(l.opts.DataDir, filepath.Join(l.cache.dir, "data")))
		}
		c.report(err, "plugin %d", n+1)
	}
	if !l.opts.StartServers {
		for _, server := range c.servers.Stdio {
			c.warnings = append(c.warnings, fmt.Errorf("the plugin's MCP server %q is left out; pass --start-servers to run %.200q on this machine",
				server.Name, strings.Join(append([]string{server.Command}, server.Args...), " ")))
		}
		c.servers.Stdio = nil
	}
	if agent.SkillsDir != "" {
		c.report(c.addFolder(agent.SkillsDir), "skills_directory")
	}
	return c
}

func (c *catalog) report(err error, format string, args ...any) {
	if err != nil {
		c.problems = append(c.problems, fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err))
	}
}

// addFolder adds each folder in dir that holds a skill.
func (c *catalog) addFolder(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	names, err := skillsIn(dir)
	for _, name := range names {
		c.report(c.addSkill(name, filepath.Join(dir, name)), "skill %q", name)
	}
	return err
}

func skillsIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), skillFile)); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (c *catalog) addSkill(name, dir string) error {
	if !isFileName(name) {
		return errors.New("the name must be usable as a folder's")
	}
	if slices.ContainsFunc(c.skills, func(s skill) bool { return s.name == name }) {
		return errors.New("another skill has this name")
	}
	text, err := readText(dir, skillFile)
	if errors.Is(err, os.ErrNotExist) {
		if inside, _ := skillsIn(dir); len(inside) > 0 {
			return fmt.Errorf("there is no %s; set the source's path to a folder that has one, such as %q", skillFile, inside[0])
		}
		return fmt.Errorf("there is no %s", skillFile)
	}
	if err != nil {
		return err
	}
	s := skill{name: name, dir: dir}
	s.description, s.instructions, err = parseSkill(text)
	if err != nil {
		return fmt.Errorf("%s: %w", skillFile, err)
	}
	c.skills = append(c.skills, s)
	return nil
}

func isFileName(name string) bool {
	return name != "." && filepath.IsLocal(name) && !strings.ContainsAny(name, "/\\\r\n")
}

func readText(dir, name string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return builtin.ReadText(root, name, maxTextBytes)
}

// parseSkill splits a SKILL.md. Of its front matter only the description counts: the config gives the name.
func parseSkill(text string) (description, instructions string, err error) {
	var header string
	opening, rest, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	closed := false
	for line := range strings.Lines(rest) {
		closed = strings.TrimRight(line, " \t\n") == "---"
		if closed || len(header) > maxHeaderBytes {
			instructions = rest[len(header)+len(line):]
			break
		}
		header = rest[:len(header)+len(line)]
	}
	if strings.TrimSpace(opening) != "---" || !closed || len(header) > maxHeaderBytes {
		return "", "", errors.New("it must start with front matter of at most 16 KiB between two lines of ---")
	}
	var fields struct{ Description string }
	if err := yaml.Unmarshal([]byte("\n"+header), &fields); err != nil { // The newline makes line numbers the file's.
		fields.Description = plainDescription(header)
		if fields.Description == "" {
			return "", "", err
		}
	}
	description = strings.Join(strings.Fields(fields.Description), " ")
	if description == "" {
		return "", "", errors.New("the front matter has no description")
	}
	return textx.Cut(description, maxDescriptionBytes), strings.TrimSpace(instructions), nil
}

// plainDescription reads a description with an unquoted ": " in it, which is not YAML but is in many published skills.
func plainDescription(header string) string {
	_, rest, _ := strings.Cut("\n"+header, "\ndescription:")
	description := ""
	for line := range strings.Lines(rest) {
		if description != "" && line[0] != ' ' {
			break
		}
		description += line
	}
	if !strings.Contains(description, ": ") {
		return ""
	}
	return description
}

func (c *catalog) find(name string) (skill, error) {
	names := make([]string, len(c.skills))
	for i, s := range c.skills {
		if s.name == name {
			return s, nil
		}
		names[i] = s.name
	}
	return skill{}, fmt.Errorf("there is no skill %q%s", name, textx.Hint(name, names))
}

func (c *catalog) list() string {
	lines := make([]string, len(c.skills))
	for i, s := range c.skills {
		lines[i] = "- " + s.name + ": " + s.description
	}
	return strings.Join(lines, "\n")
}

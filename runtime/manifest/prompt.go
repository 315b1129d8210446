package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
)

// Limits on rendering one prompt template.
const (
	maxPromptBytes = 4 << 20
	maxPromptSteps = 20_000
)

// render runs a prompt as a Go template, if the agent has a promptTemplate.
func (c *compilation) render(scope *scope, at yamlfile.Value, prompt string, settings *promptTemplate, variables map[string]any) string {
	if c.toolsOnly {
		return ""
	}
	if settings == nil {
		return prompt
	}
	includes, complete := c.includes(scope.owner, settings)
	if !complete {
		return ""
	}
	var toolNames []string
	for _, server := range slices.Concat(scope.agent.HTTPTools, scope.agent.SSETools) {
		toolNames = append(toolNames, server.Tools...)
	}
	for _, server := range scope.agent.StdioTools {
		toolNames = append(toolNames, server.Tools...)
	}
	variables["Description"], variables["ToolNames"] = scope.agent.Description, toolNames
	text, err := execute(prompt, includes, variables)
	if err != nil {
		hint := ""
		if _, name, ok := strings.Cut(err.Error(), "map has no entry for key "); ok {
			known := slices.Sorted(maps.Keys(variables))
			hint = textx.Hint(strings.Trim(name, `"`), known) + "; the variables are ." + strings.Join(known, ", .")
		}
		c.fail(ResolvedRefs, at, "%s: %.500v%s", scope.owner, err, hint)
	}
	c.grow(len(text))
	return text
}

func (c *compilation) includes(owner *resource, settings *promptTemplate) (includes map[string]string, complete bool) {
	includes, complete = map[string]string{}, true
	for _, source := range settings.DataSources {
		k := key{kindConfigMap, owner.namespace, source.Name}
		if c.get(k) == nil {
			c.missing(owner, source.Field("name"), k, "")
			complete = false
		}
		prefix := source.Alias
		if prefix == "" {
			prefix = source.Name
		}
		for name, value := range c.values(k) {
			if _, repeated := includes[prefix+"/"+name]; repeated {
				c.fail(ResolvedRefs, source.Value, "%s: two data sources define %.300q", owner, prefix+"/"+name)
			}
			includes[prefix+"/"+name] = value
		}
	}
	return includes, complete
}

func execute(prompt string, includes map[string]string, variables map[string]any) (string, error) {
	out := &meteredText{}
	metered := func(format func(...any) string) func(...any) (string, error) {
		return func(args ...any) (string, error) {
			for _, arg := range args {
				if text, ok := arg.(string); ok && out.spend(len(text)) != nil {
					return "", out.spend(0)
				}
			}
			text := format(args...)
			return text, out.spend(len(text))
		}
	}
	parsed, err := template.New("prompt").Option("missingkey=error").Funcs(template.FuncMap{
		"include": func(path string) (string, error) {
			if text, ok := includes[path]; ok {
				return text, nil
			}
			return "", fmt.Errorf("no data source has %q%s", path, textx.Hint(path, slices.Collect(maps.Keys(includes))))
		},
		// These built-ins can grow a string without writing it.
		"print": metered(fmt.Sprint), "println": metered(fmt.Sprintln), "urlquery": metered(template.URLQueryEscaper),
		"html": metered(template.HTMLEscaper), "js": metered(template.JSEscaper),
		"printf": func(format string, args ...any) (string, error) {
			if strings.Count(format, "%") > 32 {
				return "", errors.New("a format may have at most 32 verbs")
			}
			return metered(func(args ...any) string { return fmt.Sprintf(format, args...) })(args...)
		},
	}).Parse(prompt)
	if err != nil {
		return "", err
	}
	for _, each := range parsed.Templates() {
		meterLoops(each.Root)
	}
	err = parsed.Execute(out, variables)
	return out.String(), err
}

// meterLoops makes every body write nothing first, so that a loop or recursion without output still spends steps.
func meterLoops(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		meterLoops(branch.List)
		meterLoops(branch.ElseList)
	}
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText}))
}

type meteredText struct {
	strings.Builder
	bytes, steps int
}

func (m *meteredText) spend(bytes int) error {
	m.bytes, m.steps = m.bytes+bytes, m.steps+1
	if m.bytes > maxPromptBytes || m.steps > maxPromptSteps {
		return fmt.Errorf("the prompt template passes the limit of %d MiB or %d steps", maxPromptBytes>>20, maxPromptSteps)
	}
	return nil
}

func (m *meteredText) Write(text []byte) (int, error) {
	if err := m.spend(len(text)); err != nil {
		return 0, err
	}
	return m.Builder.Write(text)
}

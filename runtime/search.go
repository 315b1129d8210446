package runtime

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/schemacheck"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const (
	// A search shows shownTools whole, and the names of namedTools more.
	shownTools, namedTools = 5, 15
	// maxNamesBytes bounds the list of all names that answers a search without a match.
	maxNamesBytes = 8 << 10
)

type searchArguments struct {
	Query string `json:"query" jsonschema:"A few keywords for the product, the object and the action, or the names of tools."`
}

// A wrappedCall is the arguments of call_tool.
type wrappedCall[A any] struct {
	Name      string `json:"name" jsonschema:"The name that search_tools gave."`
	Arguments A      `json:"arguments" jsonschema:"The arguments, as that tool's schema asks."`
}

// searchSpecs says nothing of the catalogue, so that a change to that leaves the provider's cache alone.
func searchSpecs() []*transcript.ToolSpec {
	return []*transcript.ToolSpec{{
		Name: toolbridge.SearchTool, Schema: toolbridge.SchemaOf[searchArguments](),
		Description: "Finds tools among the many that you have besides those listed here, and returns their schemas. " +
			"Search before you conclude that you cannot do something. An empty query lists their names.",
	}, {
		Name: toolbridge.CallTool, Schema: toolbridge.SchemaOf[wrappedCall[map[string]any]](),
		Description: "Calls a tool that search_tools has shown you.",
	}}
}

// deferSearchable marks, in specs, those of tools that can be searched for, if that shortens the list. specs begins with theirs.
func deferSearchable(specs []*transcript.ToolSpec, tools []*toolbridge.Tool) {
	searchable := 0
	for i, spec := range specs {
		switch {
		case i < len(tools) && tools[i].Searchable:
			searchable++
		case spec.Name == toolbridge.SearchTool, spec.Name == toolbridge.CallTool:
			return // the name is the user's
		}
	}
	if searchable <= len(searchSpecs()) {
		return
	}
	for i, tool := range tools {
		if tool.Searchable {
			spec := *tool.Spec
			spec.Deferred = true
			specs[i] = &spec
		}
	}
}

// splitDeferred returns the tools to send, with the pair that stands in for the deferred ones, and those.
func splitDeferred(specs []*transcript.ToolSpec) (sent, deferred []*transcript.ToolSpec) {
	for _, spec := range specs {
		if spec.Deferred {
			deferred = append(deferred, spec)
		} else {
			sent = append(sent, spec)
		}
	}
	if deferred != nil {
		sent = append(sent, searchSpecs()...)
	}
	return sent, deferred
}

// unwrap makes a call_tool a call of the tool that it names. One with other members stays as it is, and fails:
// they are likely that tool's arguments, and it must not run without them.
func unwrap(call *transcript.Call) {
	if call.Name != toolbridge.CallTool {
		return
	}
	written := schemacheck.Repair([]byte(`{"type":"object","properties":{"arguments":{"type":"object"}}}`), call.Arguments)
	var inner wrappedCall[transcript.JSON]
	if json.Unmarshal([]byte(written), &inner, transcript.Lenient(), json.RejectUnknownMembers(true)) == nil && inner.Name != "" {
		call.Name, call.Arguments, call.Wrapped = inner.Name, cmp.Or(string(inner.Arguments), "{}"), written
	}
}

func (list *toolList) search(arguments transcript.JSON) toolbridge.Outcome {
	var asked searchArguments
	if err := json.Unmarshal(arguments, &asked, transcript.Lenient()); err != nil {
		return toolbridge.Errorf("The arguments do not fit the tool's schema: %v", err)
	}
	if list.index == nil { // the turn has resumed with fewer tools
		return toolbridge.Text("There is nothing to search: all tools are listed.")
	}
	found := list.index().Find(asked.Query)
	if len(found) == 0 {
		all := list.index().Tools()
		return toolbridge.Text(fmt.Sprintf("No tool matches. Search for one of the %d by its name: %s", len(all), textx.Cut(joinNames(all), maxNamesBytes)))
	}
	var text strings.Builder
	shown := found[:min(len(found), shownTools)]
	for _, spec := range shown {
		fmt.Fprintf(&text, "## %s\n%s\nSchema: %s\n\n", spec.Name, spec.Description, spec.Schema)
	}
	text.WriteString("Run one with " + toolbridge.CallTool + ".")
	if rest := found[len(shown):]; len(rest) > 0 {
		text.WriteString(" For the schema of another match, search for its name: " + joinNames(rest[:min(len(rest), namedTools)]))
	}
	return toolbridge.Text(text.String())
}

func joinNames(specs []*transcript.ToolSpec) string { return strings.Join(namesOf(specs), ", ") }

func namesOf(specs []*transcript.ToolSpec) (names []string) {
	for _, spec := range specs {
		names = append(names, spec.Name)
	}
	return names
}

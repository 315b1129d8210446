package runtime

import (
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/schemacheck"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/toolsearch"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A toolList is the tools that a model is told of. It is reused while they stay the same, and with it their encodings.
type toolList struct {
	from   []*toolbridge.Tool
	byName map[string]*toolbridge.Tool
	// specs is all that can be called, and what is stored. tools is what is sent, or nil for none.
	specs []*transcript.ToolSpec
	tools *model.Tools
	index func() *toolsearch.Index // nil unless some tools are deferred
	blob  func() (toolListBlob, error)
}

// mostTools is how many tools OpenAI takes. A list of just so many goes without the reader of long results.
const mostTools = 128

type toolListBlob struct {
	digest string
	data   []byte
}

// toolList has the reader of long results from the start wherever one could come, since a tool that joins later
// voids the provider's cache and its signatures. excerpted says that the history has such a result already.
// Past most tools, those that can be searched for are deferred.
func (a *agent) toolList(tools []*toolbridge.Tool, excerpted bool, most int) *toolList {
	works := len(a.children) > 0 || slices.ContainsFunc(tools, func(tool *toolbridge.Tool) bool { return tool.Spec.Name != "ask_user" })
	withReader := works || excerpted
	a.toolListsMu.Lock()
	defer a.toolListsMu.Unlock()
	kept := &a.toolLists[0]
	if withReader {
		kept = &a.toolLists[1]
	}
	if *kept != nil && slices.Equal((*kept).from, tools) {
		return *kept
	}
	var specs []*transcript.ToolSpec
	for _, tool := range tools {
		specs = append(specs, tool.Spec)
	}
	for _, child := range a.children {
		specs = append(specs, child.spec)
	}
	if a.routes != nil {
		specs = append(specs, a.routes.Spec)
	}
	if len(specs) >= most {
		deferSearchable(specs, tools)
	}
	if sent, _ := splitDeferred(specs); withReader && len(sent) != mostTools {
		specs = append(specs, readerSpec())
	}
	*kept = newToolList(tools, specs, !works && a.routes == nil)
	return *kept
}

func newToolList(tools []*toolbridge.Tool, specs []*transcript.ToolSpec, optional bool) *toolList {
	list := &toolList{from: tools, specs: specs, byName: make(map[string]*toolbridge.Tool, len(tools))}
	for _, tool := range tools {
		list.byName[tool.Spec.Name] = tool
	}
	if len(specs) == 0 {
		return list
	}
	sent, deferred := splitDeferred(specs)
	list.tools = &model.Tools{Specs: sent, Optional: optional}
	if deferred != nil {
		list.index = sync.OnceValue(func() *toolsearch.Index { return toolsearch.New(deferred) })
	}
	list.blob = sync.OnceValues(func() (toolListBlob, error) {
		data, err := json.Marshal(specs, transcript.Lenient())
		if err != nil {
			return toolListBlob{}, fmt.Errorf("encoding the agent's tools: %w", err)
		}
		return toolListBlob{hashHex(data), data}, nil
	})
	return list
}

// spec returns nil for a name that the list lacks.
func (list *toolList) spec(name string) *transcript.ToolSpec {
	if at := slices.IndexFunc(list.specs, func(spec *transcript.ToolSpec) bool { return spec.Name == name }); at >= 0 {
		return list.specs[at]
	}
	return nil
}

func (list *toolList) hasReader() bool { return list.spec(toolbridge.ReadResultTool) != nil }

// resolve gives calls their real tools and repairs their arguments before they are stored, so that what is shown and approved is what runs.
func (list *toolList) resolve(calls []transcript.Call) {
	for i := range calls {
		call := &calls[i]
		if list.index != nil {
			unwrap(call)
			// A server's own search_tools is reached through call_tool.
			call.Searches = call.Name == toolbridge.SearchTool && (call.Wrapped == "" || list.spec(call.Name) == nil)
		}
		if spec := list.spec(call.Name); spec != nil && !call.Searches {
			call.Arguments = schemacheck.Repair(spec.Schema, call.Arguments)
		}
	}
}

// whyMissing tells a model why nothing can run under a name.
func (list *toolList) whyMissing(name string) string {
	switch {
	case list.spec(name) != nil:
		return fmt.Sprintf("the server of %s is unavailable for now.", name)
	case list.index != nil && name == toolbridge.CallTool:
		return `it takes only "name", that of a tool, and "arguments", an object with that tool's own.`
	}
	return fmt.Sprintf("no tool named %.100q is available%s", name, textx.Hint(name, namesOf(list.specs)))
}

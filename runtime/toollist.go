package runtime

import (
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/schemacheck"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A toolList is the tools that a model is told of. It is reused while they stay the same, and with it their encodings.
type toolList struct {
	from   []*toolbridge.Tool
	byName map[string]*toolbridge.Tool
	tools  *model.Tools // nil for none
	blob   func() (toolListBlob, error)
}

// mostTools is how many tools OpenAI takes. A list that just fits gets no more before it must.
const mostTools = 128

type toolListBlob struct {
	digest string
	data   []byte
}

// toolList has the reader of long results from the start wherever one could come, since a tool that joins later
// voids the provider's cache and its signatures. excerpted says that the history has such a result already.
func (a *agent) toolList(tools []*toolbridge.Tool, excerpted bool) *toolList {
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
	list := &toolList{from: tools, byName: make(map[string]*toolbridge.Tool, len(tools))}
	var specs []*transcript.ToolSpec
	for _, tool := range tools {
		list.byName[tool.Spec.Name] = tool
		specs = append(specs, tool.Spec)
	}
	for _, child := range a.children {
		specs = append(specs, child.spec)
	}
	if a.routes != nil {
		specs = append(specs, a.routes.Spec)
	}
	if withReader && (excerpted || len(specs) != mostTools) {
		specs = append(specs, readerSpec())
	}
	if len(specs) > 0 {
		list.tools = &model.Tools{Specs: specs, Optional: !works && a.routes == nil}
	}
	list.blob = sync.OnceValues(func() (toolListBlob, error) {
		data, err := json.Marshal(specs, transcript.Lenient())
		if err != nil {
			return toolListBlob{}, fmt.Errorf("encoding the agent's tools: %w", err)
		}
		return toolListBlob{hashHex(data), data}, nil
	})
	*kept = list
	return list
}

// repair mends the calls' arguments before they are stored, so that what is shown and approved is what runs.
func (list *toolList) repair(calls []transcript.Call) {
	if list.tools == nil {
		return
	}
	for i, call := range calls {
		if at := slices.IndexFunc(list.tools.Specs, func(spec *transcript.ToolSpec) bool { return spec.Name == call.Name }); at >= 0 {
			calls[i].Arguments = schemacheck.Repair(list.tools.Specs[at].Schema, call.Arguments)
		}
	}
}

func (list *toolList) names() []string {
	if list.tools == nil {
		return nil
	}
	names := make([]string, len(list.tools.Specs))
	for i, spec := range list.tools.Specs {
		names[i] = spec.Name
	}
	return names
}

// saveToolList stores the list of tools beside the model call. The function that it returns waits for the digest.
func (a *agentRun) saveToolList(list *toolList, stored string) func() (string, error) {
	if list.tools == nil {
		return func() (string, error) { return "", nil }
	}
	if a.savedTools != list {
		a.savedTools = list
		a.toolsDigest = sync.OnceValues(func() (string, error) {
			blob, err := list.blob()
			if err == nil && blob.digest != stored {
				err = a.turn.rt.blobs.put(a.ctx, toolListPrefix+blob.digest, blob.data)
			}
			return blob.digest, err
		})
		go a.toolsDigest() //nolint:errcheck // the caller gets the error from the same function
	}
	return a.toolsDigest
}

package runtime

import (
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// An offer is the tools that a model is told of. It is reused while they stay the same, and with it their encodings.
type offer struct {
	from   []*toolbridge.Tool
	byName map[string]*toolbridge.Tool
	tools  *model.Tools // nil for none
	blob   func() (offerBlob, error)
}

type offerBlob struct {
	digest string
	data   []byte
}

func (a *agent) offer(tools []*toolbridge.Tool, withReader bool) *offer {
	a.offersMu.Lock()
	defer a.offersMu.Unlock()
	kept := &a.offers[0]
	if withReader {
		kept = &a.offers[1]
	}
	if *kept != nil && slices.Equal((*kept).from, tools) {
		return *kept
	}
	o := &offer{from: tools, byName: make(map[string]*toolbridge.Tool, len(tools))}
	var specs []*transcript.ToolSpec
	for _, tool := range tools {
		o.byName[tool.Spec.Name] = tool
		specs = append(specs, tool.Spec)
	}
	for _, child := range a.children {
		specs = append(specs, child.spec)
	}
	if a.routes != nil {
		specs = append(specs, a.routes.Spec)
	}
	if withReader {
		specs = append(specs, readerSpec())
	}
	if len(specs) > 0 {
		o.tools = &model.Tools{Specs: specs}
	}
	o.blob = sync.OnceValues(func() (offerBlob, error) {
		data, err := json.Marshal(specs, transcript.Lenient())
		if err != nil {
			return offerBlob{}, fmt.Errorf("encoding the agent's tools: %w", err)
		}
		return offerBlob{hashHex(data), data}, nil
	})
	*kept = o
	return o
}

func (o *offer) names() []string {
	if o.tools == nil {
		return nil
	}
	names := make([]string, len(o.tools.Specs))
	for i, spec := range o.tools.Specs {
		names[i] = spec.Name
	}
	return names
}

// saveOffer stores the list of tools beside the model call. The function that it returns waits for the digest.
func (a *agentRun) saveOffer(o *offer, stored string) func() (string, error) {
	if o.tools == nil {
		return func() (string, error) { return "", nil }
	}
	if a.savedOffer != o {
		a.savedOffer = o
		a.offerDigest = sync.OnceValues(func() (string, error) {
			blob, err := o.blob()
			if err == nil && blob.digest != stored {
				err = a.turn.session.rt.blobs.put(a.ctx, offerPrefix+blob.digest, blob.data)
			}
			return blob.digest, err
		})
		go a.offerDigest() //nolint:errcheck // the caller gets the error from the same function
	}
	return a.offerDigest
}

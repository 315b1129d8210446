package runtime

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// takeOffer sets the tools and the system prompt of the agent in charge.
func (a *agentRun) takeOffer(offered toolbridge.Offer) {
	a.tools, a.instructions, a.restored = offered.Tools, a.turn.redactor.Text(offered.Instructions), nil
	if a.turn.noAsk {
		a.tools = slices.DeleteFunc(slices.Clone(a.tools), isAskUser)
	}
	if offered.Incomplete {
		if err := a.restoreOffer(); err != nil {
			a.turn.logger.Warn("the last list of tools could not be read, so the prompt cache is lost", "error", err)
		}
	}
	a.system = systemPrompt(a.agent.config.Instruction, a.instructions)
}

func systemPrompt(own, instructions string) string {
	if instructions == "" {
		return own
	}
	return own + "\n\n" + instructions
}

// restoreOffer tells the model what it was told last, while a server that this process has never listed is down.
// A shorter list would void the provider's cache and signatures, and again when the server is back. Only live tools run.
func (a *agentRun) restoreOffer() error {
	thread, err := a.history()
	if err != nil {
		return err
	}
	last := thread.LastOffer()
	if last.Tools == "" || last.Agent != a.handedTo() {
		return nil
	}
	specs, err := a.turn.rt.Offer(a.ctx, last.Tools)
	if err != nil {
		return err
	}
	if a.turn.noAsk {
		specs = slices.DeleteFunc(specs, func(spec *transcript.ToolSpec) bool { return spec.Name == toolbridge.AskUserTool })
	}
	live, restored := a.listFor(thread), newToolList(a.tools, specs, false)
	changed := func(spec *transcript.ToolSpec) bool { return !sameSpec(spec, restored.spec(spec.Name)) }
	if len(specs) <= len(live.specs) || slices.ContainsFunc(live.specs, changed) {
		return nil
	}
	instructions, err := a.turn.rt.instructions(a.ctx, last.Instructions)
	if err == nil {
		a.restored, a.instructions = restored, instructions
	}
	return err
}

// sameSpec compares a spec with a stored one, which may be nil, and whose schema has lost its spaces.
func sameSpec(live, stored *transcript.ToolSpec) bool {
	if stored == nil || live.Description != stored.Description {
		return false
	}
	a, errA := json.Marshal(live.Schema, transcript.Lenient())
	b, errB := json.Marshal(stored.Schema, transcript.Lenient())
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// listFor returns the tools to offer with a history.
func (a *agentRun) listFor(thread *history.Thread) *toolList {
	if a.restored != nil && (!thread.Excerpted() || a.restored.hasReader()) {
		return a.restored
	}
	return a.agent.toolList(a.tools, thread.Excerpted(), a.turn.limits.OfferedTools)
}

// saveOffer stores the list of tools and their servers' instructions beside the model call, unless the last reply had the same.
// The function that it returns waits for their digests.
func (a *agentRun) saveOffer(list *toolList, stored history.Offer) func() (history.Offer, error) {
	if list.tools == nil {
		return func() (history.Offer, error) { return history.Offer{}, nil }
	}
	if a.savedTools != list {
		ctx, blobs, instructions := a.ctx, a.turn.rt.blobs, []byte(a.instructions)
		a.savedTools = list
		a.savedOffer = sync.OnceValues(func() (history.Offer, error) {
			blob, err := list.blob()
			offer := history.Offer{Tools: blob.digest}
			if err == nil && offer.Tools != stored.Tools {
				err = blobs.put(ctx, toolListPrefix+offer.Tools, blob.data)
			}
			if err != nil || len(instructions) == 0 {
				return offer, err
			}
			offer.Instructions = hashHex(instructions)
			if offer.Instructions != stored.Instructions {
				err = blobs.put(ctx, toolListPrefix+offer.Instructions, instructions)
			}
			return offer, err
		})
		go a.savedOffer() //nolint:errcheck // the caller gets the error from the same function
	}
	return a.savedOffer
}

// instructions returns what tool servers added to a reply's system prompt, by transcript.Reply.Instructions.
func (r *Runtime) instructions(ctx context.Context, digest string) (string, error) {
	if digest == "" {
		return "", nil
	}
	data, err := r.blobs.get(ctx, toolListPrefix+digest)
	return string(data), err
}

package history

import (
	"slices"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// asWritten returns a reply with the calls as its model made them: the log names the tool inside a call_tool.
func (h *Thread) asWritten(reply *transcript.Reply) *transcript.Reply {
	if !slices.ContainsFunc(reply.Calls, func(call transcript.Call) bool { return call.Wrapped != "" }) {
		return reply
	}
	if h.wrapped == nil {
		h.wrapped = map[string]bool{}
	}
	written := *reply
	written.Calls = slices.Clone(reply.Calls)
	for i, call := range written.Calls {
		if call.Wrapped != "" {
			written.Calls[i] = transcript.Call{ID: call.ID, Name: toolbridge.CallTool, Arguments: call.Wrapped, Opaque: call.Opaque}
			h.wrapped[call.ID] = true
		}
	}
	return &written
}

// asCalled gives a result the name that its call was written with, by which some providers pair the two.
func (h *Thread) asCalled(message *model.Message) *model.Message {
	if message.Result == nil || !h.wrapped[message.Result.CallID] {
		return message
	}
	result := *message.Result
	result.Name = toolbridge.CallTool
	return &model.Message{Result: &result}
}

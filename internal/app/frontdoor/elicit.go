package frontdoor

import (
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

// An elicitation is a form that the client shows to its user, and not to its model. So it can carry an approval.
const approvalForm = `{"type":"object","required":["approve"],"properties":{` +
	`"approve":{"type":"boolean","title":"Approve this call"},"reason":{"type":"string","title":"Reason, if you reject it"}}}`

// multiRoundTrip is the protocol version from which a call can come back any number of times with answers.
// Before it, the SDK brings one back once.
const multiRoundTrip = "2026-07-28"

func canElicit(request *mcp.CallToolRequest) bool {
	capabilities := request.ClientCapabilities()
	if capabilities == nil || capabilities.Elicitation == nil {
		return false
	}
	showsForms := capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
	return showsForms && (request.Params.RequestState == "" || request.ProtocolVersion() >= multiRoundTrip)
}

func elicit(agent Agent, waiting *conversation.Outcome) *mcp.CallToolResult {
	forms := mcp.InputRequestMap{}
	for i, request := range waiting.Requests {
		var text strings.Builder
		(&console.Printer{Err: &text}).Requests(waiting.Requests[i : i+1])
		forms[formID(waiting, request)] = &mcp.ElicitParams{
			Mode: "form", Message: agent.ID() + ": " + strings.TrimSpace(text.String()), RequestedSchema: json.RawMessage(approvalForm),
		}
	}
	return &mcp.CallToolResult{InputRequests: forms, RequestState: waiting.Session}
}

// formID binds an answer to the very call that was shown.
func formID(waiting *conversation.Outcome, request transcript.Request) string {
	return waiting.Task + "/" + request.ID
}

// elicited returns the person's decisions, or nil unless there is one for every call. A dismissed form is none.
func elicited(waiting *conversation.Outcome, responses mcp.InputResponseMap) []transcript.Decision {
	var decisions []transcript.Decision
	for _, request := range waiting.Requests {
		form, ok := responses[formID(waiting, request)].(*mcp.ElicitResult)
		if !ok || form == nil || form.Action != "accept" && form.Action != "decline" {
			return nil
		}
		reason, _ := form.Content["reason"].(string)
		decisions = append(decisions, transcript.Decision{
			ID: request.ID, Approved: form.Action == "accept" && form.Content["approve"] == true, Reason: reason,
		})
	}
	return decisions
}

// Package a2awire converts between the transcript and A2A messages, for servers and clients alike:
// parts, tool activity, requests for a person's decision and their answers.
package a2awire

import "github.com/a2aproject/a2a-go/v2/a2a"

// Metadata keys that kagent's UI and controller read.
const (
	KeyPartType     = "kagent.dev/a2a/part-type"
	KeyTimeline     = "kagent.dev/a2a/timeline-position"
	KeyUsage        = "kagent.dev/a2a/usage"
	KeyOutputSHA256 = "kagent.dev/a2a/output-schema-sha256"
	KeyThought      = "kagent.dev/a2a/thought"
	KeyTaskUsage    = "https://kagent.dev/extensions/usage/v1"
)

// Metadata keys that the UI of kagent 0.x reads.
const (
	KeyADKType        = "adk_type"
	KeyADKLongRunning = "adk_is_long_running"
	KeyADKPartial     = "adk_partial"
	KeyADKUsage       = "adk_usage_metadata"
)

// Metadata keys of our own.
const (
	// KeyAgent is the path of the subagent whose work a message or artifact shows.
	KeyAgent = "bridle/agent"
	// KeyScope is the id of the call that this subagent is answering.
	KeyScope = "bridle/scope"
	// KeyReason is the transcript.Reason of a failed task, on its status message.
	KeyReason = "bridle/reason"
	// KeyWarnings lists, on a task at rest, what went wrong without stopping it.
	KeyWarnings = "bridle/warnings"
	// KeyRetry is a sentence, on a status update, that says why the task waits to ask its model again.
	KeyRetry = "bridle/retry"
)

// Values of KeyPartType.
const (
	PartCall   = "function_call"
	PartResult = "function_response"
)

// Headers that kagent's gateway and runtimes send.
const (
	HeaderUser     = "x-user-id"
	HeaderDispatch = "x-kagent-dispatch-id"
)

// IsPartial reports whether a status message is a piece of streamed text, as kagent 0.x sends them.
func IsPartial(message *a2a.Message) bool {
	return lookup(message.Metadata, "kagent_adk_partial", "partial") == true
}

// lookup reads a key of part metadata, or its form in kagent 0.x and in ADK's own A2A server.
func lookup(metadata map[string]any, key, legacySuffix string) any {
	for _, name := range []string{key, "kagent_" + legacySuffix, "adk_" + legacySuffix} {
		if value, ok := metadata[name]; ok {
			return value
		}
	}
	return nil
}

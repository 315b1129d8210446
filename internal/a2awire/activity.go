package a2awire

import (
	"cmp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/runtime/transcript"
)

// rejected begins the error that kagent's UI shows as a call that was not run.
const rejected = "Tool call was rejected by user."

const askUser = "ask_user"

// CallPart shows a tool call as kagent's UI reads it.
func (e Encoding) CallPart(call transcript.Call) *a2a.Part {
	return activityPart(PartCall, call.ID, call.Name, "args", e.arguments(call))
}

func (e Encoding) arguments(call transcript.Call) any {
	object, _ := call.Object()
	return e.Value(object)
}

// ResultPart shows a tool's result as kagent's UI reads it. The reason is that of the person who denied the call.
func (e Encoding) ResultPart(result *transcript.Result, reason string) *a2a.Part {
	return activityPart(PartResult, result.CallID, result.Name, "response", e.Response(result, reason))
}

// Response returns a result as the object that kagent's runtime makes of one.
func (e Encoding) Response(result *transcript.Result, reason string) map[string]any {
	response := map[string]any{}
	switch {
	case result.Status == transcript.StatusDenied && reason != "":
		response["error"] = rejected + " Reason: " + validText(reason)
	case result.Status == transcript.StatusDenied:
		response["error"] = rejected
	case result.Status != transcript.StatusOK:
		response["error"] = validText(transcript.Join(result.Parts))
	case result.RemoteSession != "", result.Name == askUser:
		response["result"] = validText(transcript.Join(result.Parts))
	case result.Structured != nil:
		response["output"] = e.Value(result.Structured)
	default:
		response["output"] = validText(transcript.Join(result.Parts))
	}
	if result.RemoteSession != "" {
		response["subagent_session_id"] = result.RemoteSession
	}
	return response
}

// RejectionPart shows a call that a person denied, as the UI of kagent 0.x reads it.
func RejectionPart(result *transcript.Result) *a2a.Part {
	return activityPart(PartResult, result.CallID, result.Name, "response", map[string]any{"result": validText(transcript.Join(result.Parts))})
}

// PendingPart shows that a call to a remote agent waits for a person, as the UI of kagent 0.x reads it.
func PendingPart(remote *transcript.Remote) *a2a.Part {
	return activityPart(PartResult, remote.Call.ID, remote.Call.Name, "response", map[string]any{
		"status": "pending", "waiting_for": "subagent_approval", "subagent": remote.Call.Name, "subagent_session_id": remote.ContextID,
	})
}

func activityPart(kind, id, name, key string, value any) *a2a.Part {
	return &a2a.Part{
		Content:  a2a.Data{Value: map[string]any{"id": validText(id), "name": validText(name), key: value}},
		Metadata: map[string]any{KeyPartType: kind},
	}
}

func isActivity(p *a2a.Part) bool {
	if p == nil {
		return false
	}
	kind := lookup(p.Metadata, KeyPartType, "type")
	return kind == PartCall || kind == PartResult
}

// An Activity is a tool call or a result that an agent reported. Exactly one of Args and Response is set.
type Activity struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Args     transcript.JSON `json:"args"`
	Response transcript.JSON `json:"response"`
}

// IsConfirmation reports whether the activity is ADK's way to ask a person, and no call of the model's.
func (a *Activity) IsConfirmation() bool { return a.Name == confirmationTool }

// IsPending reports whether a response only says that its call waits for a person.
func (a *Activity) IsPending() bool {
	field := func(name string) gjson.Result { return gjson.GetBytes(a.Response, name) }
	switch field("status").String() {
	case "confirmation_requested":
		return true
	case "pending": // a tool of its own may say that of anything
		return a.Name == askUser || field("waiting_for").Exists()
	}
	return strings.HasSuffix(field("error").String(), "requires confirmation, please approve or reject")
}

// Result returns a response as a result.
func (a *Activity) Result() *transcript.Result {
	field := func(name string) gjson.Result { return gjson.GetBytes(a.Response, name) }
	result := &transcript.Result{CallID: a.ID, Name: a.Name, Status: transcript.StatusOK, RemoteSession: field("subagent_session_id").String()}
	text := string(a.Response)
	for _, name := range []string{"result", "output"} {
		if value := field(name); value.Exists() && (result.RemoteSession != "" || len(field("@keys").Array()) == 1) {
			text = value.String()
		}
	}
	switch failure := field("error").String(); {
	case a.IsPending():
		result.Status, text = transcript.StatusCanceled, "The call was not run: it waited for a person."
	case strings.HasPrefix(cmp.Or(failure, text), "Tool call was rejected by user"), strings.HasSuffix(failure, "call is rejected"):
		result.Status, text = transcript.StatusDenied, cmp.Or(failure, text)
	case failure != "":
		result.Status, text = transcript.StatusError, failure
	case field("isError").Bool():
		result.Status = transcript.StatusError
	}
	result.Parts = transcript.Text(text)
	return result
}

// ReadActivity returns the tool calls and results among parts, without what only stands for a wait.
func ReadActivity(parts a2a.ContentParts) []Activity {
	var found []Activity
	for _, p := range parts {
		var activity Activity
		if !isActivity(p) || convert(p.Data(), &activity) != nil || activity.IsConfirmation() || activity.IsPending() {
			continue
		}
		if activity.Args == nil && activity.Response == nil {
			activity.Args = transcript.JSON("{}")
		}
		found = append(found, activity)
	}
	return found
}

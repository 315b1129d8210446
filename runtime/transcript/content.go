package transcript

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON is JSON text that is passed along undecoded, so that numbers keep their digits.
type JSON = json.RawMessage

// A Part is a piece of a user's message or a tool's result: text, Data, or a file given as Bytes or a URL.
type Part struct {
	Text      string `json:"text,omitzero"`
	Data      JSON   `json:"data,omitzero"`
	Bytes     []byte `json:"bytes,omitzero"`
	URL       string `json:"url,omitzero"`
	MediaType string `json:"media_type,omitzero"`
	Name      string `json:"name,omitzero"`
	// Omitted is, in an abridged entry, how many bytes of the text or file are missing.
	Omitted int `json:"-"`
}

// Text returns the parts of a message that holds only text.
func Text(text string) []Part { return []Part{{Text: text}} }

// IsFile reports whether the part is a file and not text or data.
func (p Part) IsFile() bool { return p.Bytes != nil || p.URL != "" }

// String renders the part as text. A file becomes a note that describes it.
func (p Part) String() string {
	switch {
	case p.URL != "":
		return fmt.Sprintf("[link %s]", strings.Join(strings.Fields(p.Name+" "+p.MediaType+" "+p.URL), " "))
	case p.Bytes != nil:
		return fmt.Sprintf("[file %s, %d bytes, not shown]", strings.TrimSpace(p.Name+" "+p.MediaType), len(p.Bytes)+p.Omitted)
	case p.Data != nil:
		return string(p.Data)
	case p.Omitted > 0:
		return fmt.Sprintf("%s\n[%d more bytes, not shown]", strings.ToValidUTF8(p.Text, ""), p.Omitted)
	}
	return p.Text
}

// Join renders parts as text, one to a line.
func Join(parts []Part) string {
	lines := make([]string, len(parts))
	for i, p := range parts {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// A ToolSpec is what the model is told of a tool.
type ToolSpec struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Schema      JSON   `json:"schema,omitzero"`
	// Deferred means, in a stored list, that the model was not sent the tool, and could search for it.
	Deferred bool `json:"deferred,omitzero"`
}

// A Reply is one whole response of a model.
type Reply struct {
	Text      string `json:"text,omitzero"`
	Reasoning string `json:"reasoning,omitzero"`
	Calls     []Call `json:"calls,omitzero"`
	Finish    Finish `json:"finish,omitzero"`
	// Opaque is what the provider needs back, such as signed thinking. Only the adapter of Format reads it.
	Format  string        `json:"format,omitzero"`
	Opaque  JSON          `json:"opaque,omitzero"`
	Model   string        `json:"model,omitzero"`
	Usage   Usage         `json:"usage,omitzero"`
	Elapsed time.Duration `json:"elapsed_ns,omitzero"`
	// CacheTTL is how long the provider was asked to cache the request. It is zero where that is up to the provider.
	CacheTTL time.Duration `json:"cache_ttl_ns,omitzero"`
	// Offer is the digest of the list of tools that the model was offered.
	Offer string `json:"offer,omitzero"`
	// Instructions is the digest of what their servers added to the system prompt.
	Instructions string `json:"instructions,omitzero"`
	// HiddenBefore is an index in the session. From this reply's request on, notes stand in for the thread's larger results before it.
	HiddenBefore int `json:"hidden_before,omitzero"`
	// Relayed names the subagent whose answer this repeats. No model was called for it.
	Relayed string `json:"relayed,omitzero"`
}

// Finish says why a reply is not whole. It is empty for a whole one.
type Finish string

// The ways in which a provider cuts a reply short.
const (
	FinishLength   Finish = "length"
	FinishFiltered Finish = "filtered"
	// FinishWindowFull means that the context window filled during the reply, which a shorter history can cure.
	FinishWindowFull Finish = "window_full"
)

// A Call is a model's request to run a tool.
type Call struct {
	// ID is unique in the session. The runtime replaces a provider's id that is missing or was used before.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model sent, which need not be JSON. The runtime decodes what was encoded twice.
	Arguments string `json:"arguments"`
	Opaque    JSON   `json:"opaque,omitzero"`
	// Wrapped is set if the model made the call through call_tool, and is what it wrote there.
	Wrapped string `json:"wrapped,omitzero"`
	// Searches tells a call of the runtime's search_tools from one of a server's tool with that name.
	Searches bool `json:"searches,omitzero"`
}

// Object returns the arguments as a JSON object. Blank arguments are an empty object.
// Anything else that is no object gives an empty one, and false.
func (c Call) Object() (JSON, bool) {
	text := strings.TrimSpace(c.Arguments)
	if value := jsontext.Value(text); value.Kind() == '{' && value.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return JSON(value), true
	}
	return JSON("{}"), text == "" || text == "null"
}

// A Result is the outcome of a call.
type Result struct {
	CallID string `json:"call_id"`
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Parts is what the model reads. For any status but OK it explains what happened.
	Parts []Part `json:"parts,omitzero"`
	// Structured is an MCP tool's structured content, for clients. Parts already conveys it to the model.
	Structured JSON `json:"structured,omitzero"`
	// RemoteSession is the context id under which a remote agent answered.
	RemoteSession string        `json:"remote_session,omitzero"`
	Elapsed       time.Duration `json:"elapsed_ns,omitzero"`
	// Transfer is set when the call handed the thread to another agent.
	Transfer *Transfer `json:"transfer,omitzero"`
}

// A Transfer puts another agent in charge of a thread, from its next reply on.
type Transfer struct {
	// To is that agent's path. It is empty for the root.
	To string `json:"to"`
}

// Status is how a call ended.
type Status string

// The ways in which a call ends.
const (
	StatusOK          Status = "ok"
	StatusError       Status = "error"
	StatusDenied      Status = "denied"
	StatusCanceled    Status = "canceled"
	StatusInterrupted Status = "interrupted" // it may or may not have run
)

// Usage counts tokens. CachedInput and CacheWrite are parts of Input, and Reasoning is part of Output.
type Usage struct {
	Input       int `json:"input,omitzero"`
	Output      int `json:"output,omitzero"`
	Reasoning   int `json:"reasoning,omitzero"`
	CachedInput int `json:"cached_input,omitzero"`
	CacheWrite  int `json:"cache_write,omitzero"`
}

// Total is input plus output.
func (u Usage) Total() int { return u.Input + u.Output }

// Plus returns the sum of two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.Reasoning + v.Reasoning, u.CachedInput + v.CachedInput, u.CacheWrite + v.CacheWrite}
}

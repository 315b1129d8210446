// Package toolbridge puts MCP servers, remote agents and built-in tools behind one interface.
//
// A process has one [Bridge], which holds the connections. Each agent gets a [Toolbox] from it, and asks that
// for an [Offer] at the start of every turn. No call is ever sent twice: one whose answer was lost ends as
// [transcript.StatusInterrupted].
package toolbridge

import (
	"context"
	"net/http"
	"time"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Source supplies tools to one agent. It is safe for concurrent use.
type Source interface {
	// Offer returns the tools for a turn. It never fails: what is out of reach becomes a note and a warning.
	// While nothing has changed it returns the same *Tool pointers, which lets callers keep what they derived.
	Offer(ctx context.Context, turn *Turn) Offer
}

// A Toolbox is all the sources of one agent. Its tools have legal, distinct names, and none has the name
// of one of the agent's subagents or of the runtime's own tools.
type Toolbox interface {
	Source
	// Warm starts connecting in the background, so that a later Offer has less to wait for.
	Warm(caller Caller)
}

// A Withdrawer is a Toolbox that has real remote agents, as those of a Bridge do.
type Withdrawer interface {
	// Withdraw cancels the task of a remote agent, which works or waits for a turn that has ended.
	Withdraw(ctx context.Context, turn *Turn, waiting *transcript.Remote) error
}

// A Forwarder is a Toolbox that may pass on a caller's headers, as those of a Bridge do.
// A turn for which it would is resumed only with that caller at hand.
type Forwarder interface{ Forwards(caller Caller) bool }

// ReadResultTool is the name of the runtime's own tool for reading a long result.
const ReadResultTool = "read_tool_result"

// SearchTool and CallTool are the names of the runtime's own pair that stands in for a large catalogue.
const (
	SearchTool = "search_tools"
	CallTool   = "call_tool"
)

// LoadSkillTool is the name of the tool that returns a skill's instructions, which the runtime shows whole.
const LoadSkillTool = "load_skill"

// A Turn says on whose behalf tools are offered and run.
type Turn struct {
	// Agent is the path of binding names from the root, joined by "/". It is empty for the root.
	Agent string
	// App is the root agent's "namespace/name".
	App string
	// Session is the context id, and SessionKey a hex name for the session that is safe in a path.
	Session, SessionKey string
	// Opened is when the session began, which tells it from a deleted one that had the same id.
	Opened time.Time
	// Task is the id of the turn's task, which stays the same across a wait.
	Task string
	// Number is the turn's place in its session, from 1.
	Number int
	// Thread tells apart the conversations of one session: the root's, which is empty, and each subagent's.
	Thread string
	// Request is the text that the agent was asked. It is empty when a turn resumes after a wait.
	Request string
	// Files are those that the user attached to the turn's message, with their Bytes.
	Files  []transcript.Part
	Caller Caller
	// Needs holds the Tool.Server of approved calls, or AllServers. Offer waits for those servers however slow they are.
	Needs []string
}

// AllServers stands for every server in Turn.Needs.
const AllServers = "*"

// A Caller is who sent the message. Its headers are never stored, and leave only where the config says so.
type Caller struct {
	User   string
	Header http.Header
}

// Token returns the bearer token that the caller sent, if any.
func (c Caller) Token() string { return httpx.BearerToken(c.Header.Get("Authorization")) }

// An Offer is what a Source has for a turn.
type Offer struct {
	Tools []*Tool
	// Instructions follow the agent's own in the system prompt. They should stay the same from turn to turn, as a
	// change voids a provider's prompt cache. Only a Toolbox's are read.
	Instructions string
	// Incomplete means that a server's tools are missing because it is down. Only a Toolbox's is read.
	Incomplete bool
	// Notes are read by the model along with the request.
	Notes []string
	// Warnings are for the operator, such as a misspelled name in an allow-list. Clients see them too.
	Warnings []string
	// Servers are MCP servers that a Source brings along. The Toolbox connects to them and offers their tools.
	// It is the same pointer while nothing has changed.
	Servers *Servers
}

// Servers lists MCP servers by transport.
type Servers struct {
	HTTP, SSE []revision.MCPServer
	Stdio     []revision.StdioServer
}

// A Tool is something that a model can call.
type Tool struct {
	Spec *transcript.ToolSpec
	// NeedsApproval makes the runtime ask a person before it calls Run.
	NeedsApproval bool
	// Searchable lets the runtime leave the tool out of a long list, for the model to search for.
	// An MCP tool has it unless an allow-list names the tool.
	Searchable bool
	// Server names, for a person, the MCP server that has the tool. It is empty for any other tool.
	Server string
	// Origin says what runs and where, whatever name the tool is offered under. A person's answer holds only while
	// it stays the same. Only a salted hash of it is stored, but leave out keys that are rotated. Empty means Spec.Name.
	Origin string
	// Run runs the call at most once, and returns soon after ctx ends.
	Run func(ctx context.Context, call *Call) Outcome
	// Rejoin, which may be nil, awaits the task that Run told Call.Accepted of in another process. It starts nothing.
	Rejoin func(ctx context.Context, call *Call, taskID string) Outcome
}

// A Call is one use of a tool.
type Call struct {
	Turn *Turn
	ID   string
	// Arguments is a valid JSON object: the model's, repaired where the tool's schema leaves one reading.
	Arguments transcript.JSON
	// Answers is set when the call carries on after an Outcome with Ask. It answers all that was asked.
	Answers []Answer
	// Approved means that a person has approved this call, with these arguments.
	Approved bool
	// Accepted stores the id of a task that runs elsewhere for this call. HandedOver reports, once ctx has ended,
	// whether another process may rejoin that task, which must then be left running. Either may be nil.
	Accepted   func(taskID string)
	HandedOver func() bool
}

// An Answer is a person's decision on a request.
type Answer struct {
	Request  transcript.Request
	Decision transcript.Decision
}

// An Outcome is a call's result, or what the call needs from a person before it can carry on.
type Outcome struct {
	// Result needs no CallID, Name or Elapsed: the runtime sets them.
	Result transcript.Result
	// Ask is approvals that a remote agent wants, or one request with questions. The runtime fills in
	// Agent, Remote.Call, and an ID or Call that is empty.
	Ask []transcript.Request
}

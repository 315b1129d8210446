// Package frontdoor offers agents to an MCP client, such as an editor, as the tools list_agents and ask_agent.
package frontdoor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
)

// An Agent is what list_agents says of one.
type Agent struct {
	Name        string `json:"name"`
	Namespace   string `json:"namespace,omitempty"`
	Description string `json:"description"`
}

// ID returns "namespace/name", or the name of an agent that has no namespace.
func (a Agent) ID() string { return strings.TrimPrefix(a.Namespace+"/"+a.Name, "/") }

// A Backend holds the agents behind the door.
type Backend interface {
	Agents(ctx context.Context) ([]Agent, error)
	// Converse returns a conversation with a listed agent. An empty session is a new one.
	// header is that of the MCP request, and nil on stdio.
	Converse(agent Agent, session string, header http.Header) (conversation.Conversation, error)
}

// A Door is the MCP server's settings.
type Door struct {
	Backend Backend
	Version string
	// Command returns the start of a command line that talks to the agent as the user with this header does.
	// Flags that answer the waiting turn are added to it.
	Command func(agent Agent, waiting *conversation.Outcome, header http.Header) []string
}

// Server returns the MCP server.
func (d *Door) Server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "bridle", Version: d.Version}, &mcp.ServerOptions{
		Instructions: "Call list_agents to see what each agent does, then ask_agent. Pass back context_id to go on with a conversation.",
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // the list never changes, and nothing is logged
	})
	server.AddReceivingMiddleware(onlyTools, dropNulls)
	mcp.AddTool(server, &mcp.Tool{
		Name: "list_agents", Description: "List the agents that ask_agent can reach, and what each one does.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, d.listAgents)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "ask_agent",
		Description: "Send a message to an agent and wait for its answer. The reply has a context_id: pass it back, and the agent remembers the conversation.",
	}, d.askAgent)
	return server
}

// onlyTools refuses the methods of capabilities that the server does not declare, which the SDK would answer.
func onlyTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch capability, _, _ := strings.Cut(method, "/"); capability {
		case "prompts", "resources", "completion", "logging":
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server offers only tools, so it has no " + method}
		}
		return next(ctx, method, request)
	}
}

// dropNulls lets a model write null for an argument that it leaves out. The schema does not say so, since some
// providers refuse a list of types.
func dropNulls(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		var arguments map[string]json.RawMessage
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil && json.Unmarshal(call.Params.Arguments, &arguments) == nil && arguments != nil {
			maps.DeleteFunc(arguments, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
			call.Params.Arguments, _ = json.Marshal(arguments) // it has just been decoded
		}
		return next(ctx, method, request)
	}
}

type limitKey struct{}

// Until returns a context for the server, whose turns end when limit does, and with its cause.
// The SDK hides the end of the server's own context from tools.
func Until(ctx, limit context.Context) context.Context {
	return context.WithValue(ctx, limitKey{}, limit)
}

func withLimit(ctx context.Context) (context.Context, func()) {
	limit, ok := ctx.Value(limitKey{}).(context.Context)
	if !ok {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

type agentList struct {
	Agents []Agent `json:"agents"`
}

func (d *Door) listAgents(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, agentList, error) {
	agents, err := d.Backend.Agents(ctx)
	return nil, agentList{append([]Agent{}, agents...)}, err
}

func (d *Door) find(ctx context.Context, name string) (Agent, error) {
	agents, err := d.Backend.Agents(ctx)
	if err == nil {
		return Find(agents, name)
	} else if !errors.Is(err, errUnlisted) {
		return Agent{}, err
	}
	namespace, short, qualified := strings.Cut(fold(name), "/")
	if !qualified {
		namespace, short = revision.DefaultNamespace, namespace
	}
	if !isResourceName(namespace) || !isResourceName(short) {
		return Agent{}, fmt.Errorf("%.200q is not an agent's name or namespace/name", name)
	}
	return Agent{Namespace: namespace, Name: short}, nil
}

// isResourceName keeps a name that a model wrote from leading to another path of the server.
func isResourceName(name string) bool {
	return name != "" && name[0] != '.' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}

// fold undoes the form namespace__NS__name, which has "_" for "-". No Kubernetes name has a "_" of its own.
func fold(name string) string {
	return strings.ReplaceAll(strings.Replace(strings.TrimSpace(name), "__NS__", "/", 1), "_", "-")
}

// Find returns the agent that is called name, namespace/name or namespace__NS__name.
func Find(agents []Agent, name string) (Agent, error) {
	wanted := fold(name)
	var found []Agent
	var all, matching, names []string
	for _, agent := range agents {
		all, names = append(all, agent.ID()), append(names, agent.Name, agent.ID())
		if fold(agent.ID()) == wanted || fold(agent.Name) == wanted {
			found, matching = append(found, agent), append(matching, agent.ID())
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Agent{}, fmt.Errorf("%q could be %s: give the namespace too", name, strings.Join(matching, " or "))
	case len(agents) == 0:
		return Agent{}, errors.New("there are no agents")
	}
	const listed = 20
	if len(all) > listed {
		all = append(all[:listed], fmt.Sprintf("and %d more", len(all)-listed))
	}
	return Agent{}, fmt.Errorf("there is no agent %.200q%s; the agents are %s", name, textx.Hint(name, names), strings.Join(all, ", "))
}

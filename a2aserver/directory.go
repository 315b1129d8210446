package a2aserver

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/runtime/revision"
)

// A standardResponse is the envelope of kagent's REST API.
type standardResponse[T any] struct {
	Error   bool   `json:"error"`
	Data    T      `json:"data,omitzero"`
	Message string `json:"message"`
}

// A listedAgent is an item of /api/agents, in the shape that kagent's controller gives it.
type listedAgent struct {
	ID    string `json:"id"`
	Agent struct {
		APIVersion string     `json:"apiVersion"`
		Kind       string     `json:"kind"`
		Metadata   listedName `json:"metadata"`
		Spec       struct {
			Type        string `json:"type"`
			Description string `json:"description"`
		} `json:"spec"`
		Status struct {
			Conditions []listedCondition `json:"conditions"`
		} `json:"status"`
	} `json:"agent"`
	ModelProvider   string       `json:"modelProvider"`
	Model           string       `json:"model"`
	ModelConfigRef  string       `json:"modelConfigRef"` // a revision does not keep it
	MemoryRefs      []string     `json:"memoryRefs"`
	Tools           []listedTool `json:"tools"`
	Revision        string       `json:"revision"`
	Accepted        bool         `json:"accepted"`
	Ready           bool         `json:"ready"`
	DeploymentReady bool         `json:"deploymentReady"` // kagent 0.x's name for Ready
}

type listedName struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitzero"`
}

type listedCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

type listedTool struct {
	Type      string        `json:"type"`
	Agent     *listedName   `json:"agent,omitzero"`
	MCPServer *listedServer `json:"mcpServer,omitzero"`
}

type listedServer struct {
	Name      string   `json:"name"`
	ToolNames []string `json:"toolNames,omitempty"`
}

func listAgent(agent *revision.Revision) *listedAgent {
	model := agent.Config.Model
	listed := &listedAgent{
		ID: revision.AppName(agent.Namespace + "/" + agent.Name), ModelProvider: model.Type.ManifestName(), Model: model.Model,
		Tools: listTools(agent.Config), Revision: agent.Digest, Accepted: true, Ready: true, DeploymentReady: true,
	}
	resource := &listed.Agent
	resource.APIVersion, resource.Kind, resource.Metadata = "kagent.dev/v1alpha2", "Agent", listedName{agent.Name, agent.Namespace}
	resource.Spec.Type, resource.Spec.Description = "Declarative", agent.Config.Description
	resource.Status.Conditions = []listedCondition{{"Accepted", "True", "Reconciled"}, {"Ready", "True", "DeploymentReady"}}
	return listed
}

func listTools(config *revision.Agent) (tools []listedTool) {
	server := func(name string, allowed []string) {
		tools = append(tools, listedTool{Type: "McpServer", MCPServer: &listedServer{name, allowed}})
	}
	agent := func(tool string) {
		name := listedName{Name: tool}
		if namespace, short, ok := strings.Cut(tool, "__NS__"); ok {
			name = listedName{strings.ReplaceAll(short, "_", "-"), strings.ReplaceAll(namespace, "_", "-")}
		}
		tools = append(tools, listedTool{Type: "Agent", Agent: &name})
	}
	for _, each := range slices.Concat(config.HTTPTools, config.SSETools) {
		server(each.Name, each.Tools)
	}
	for _, each := range config.StdioTools {
		server(each.Name, each.Tools)
	}
	for _, each := range config.SubAgents {
		agent(each.Name)
	}
	for _, each := range config.RemoteAgents {
		agent(each.Name)
	}
	return tools
}

func (s *Server) serveAgents(w http.ResponseWriter, r *http.Request) {
	listed := []*listedAgent{}
	for _, agent := range access.From(r.Context()).Usable(s.agents()) {
		listed = append(listed, listAgent(agent))
	}
	writeJSON(w, standardResponse[[]*listedAgent]{Data: listed, Message: "Successfully listed agents"})
}

func (s *Server) serveAgent(w http.ResponseWriter, r *http.Request) {
	agent, err := s.agentAt(r)
	if err != nil {
		refuse(w, http.StatusNotFound, err.Error())
		return
	}
	writeJSON(w, standardResponse[*listedAgent]{Data: listAgent(agent), Message: "Successfully retrieved agent"})
}

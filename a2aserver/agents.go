package a2aserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/runtime/revision"
)

// agent returns the agent with that "namespace/name", or the root one for an empty id.
// It knows only of the agents that the context's identity may use.
func (s *Server) agent(ctx context.Context, id string) (*revision.Revision, error) {
	agents, wanted := access.From(ctx).Usable(s.agents()), cmp.Or(id, s.opts.Root)
	if wanted == "" && len(agents) == 1 {
		return agents[0], nil
	}
	namespace, name, _ := strings.Cut(wanted, "/")
	for _, agent := range agents {
		if agent.Name == name && agent.Namespace == namespace {
			return agent, nil
		}
	}
	if id == "" {
		return nil, fmt.Errorf("this server has %d agents: GET /api/agents lists them, and each is at %sNAMESPACE/NAME/ "+
			"or, over gRPC, has the tenant NAMESPACE/NAME", len(agents), agentsPath)
	}
	return nil, fmt.Errorf("no agent %q is served here: GET /api/agents lists those that are", id)
}

// agentAt returns the agent that a request's path names.
func (s *Server) agentAt(r *http.Request) (*revision.Revision, error) {
	if r.PathValue("name") == "" {
		return s.agent(r.Context(), "")
	}
	return s.agent(r.Context(), r.PathValue("namespace")+"/"+r.PathValue("name"))
}

// basePath returns the start of a request's path that names its agent. It is empty for the root agent.
func basePath(r *http.Request) string {
	if r.PathValue("name") == "" {
		return ""
	}
	prefix := agentsPath
	if strings.HasPrefix(r.URL.Path, laterAgentsPath) {
		prefix = laterAgentsPath
	}
	return prefix + r.PathValue("namespace") + "/" + r.PathValue("name")
}

func (s *Server) serveCard(w http.ResponseWriter, r *http.Request) {
	agent, err := s.agentAt(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	card, err := s.card(r, agent)
	if err != nil {
		http.Error(w, "the agent's card cannot be read: "+err.Error(), http.StatusInternalServerError)
		return
	}
	text, _ := json.Marshal(card, json.Deterministic(true)) // it has just been decoded
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", cardCaching)
	header.Set("Vary", "X-Forwarded-Proto")
	if s.opts.Guard.Users != nil {
		header.Add("Vary", "Authorization")
	}
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(text)))
	http.ServeContent(w, r, "", s.cards.modified(agent), bytes.NewReader(text))
}

// cardCaching is brief, since a reload can change a card.
const cardCaching = "max-age=60"

// cardTimes knows since when this process has served each agent's present revision.
type cardTimes struct {
	mu    sync.Mutex
	since map[string]cardTime // by agent
}

type cardTime struct {
	digest string
	at     time.Time
}

func (c *cardTimes) modified(agent *revision.Revision) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since[agent.ID()].digest != agent.Digest {
		c.since[agent.ID()] = cardTime{agent.Digest, time.Now()}
	}
	return c.since[agent.ID()].at
}

// bearerScheme has the members of both versions. a2a-go's own card for both has a name for 1.0's that no client reads.
const bearerScheme = `{"bearer":{"type":"http","scheme":"Bearer","httpAuthSecurityScheme":{"scheme":"Bearer"}}}`

// card returns the members of the revision's card as they hold for this server, in a form that both versions read.
func (s *Server) card(r *http.Request, agent *revision.Revision) (members map[string]jsontext.Value, err error) {
	card, err := a2av0.NewAgentCardParser()(agent.Card)
	if err != nil {
		return nil, err
	}
	card.SupportedInterfaces = s.interfaces(r, agent)
	card.Signatures, card.SecuritySchemes, card.SecurityRequirements = nil, nil, nil
	capabilities := &card.Capabilities
	capabilities.Streaming, capabilities.PushNotifications, capabilities.ExtendedAgentCard = true, s.pusher.TakesConfigs(), false
	if !slices.ContainsFunc(capabilities.Extensions, func(e a2a.AgentExtension) bool { return e.URI == a2awire.HITL }) {
		capabilities.Extensions = append(capabilities.Extensions, a2a.AgentExtension{URI: a2awire.HITL})
	}
	for i := range card.Skills { // both versions require the list
		card.Skills[i].Tags = append([]string{}, card.Skills[i].Tags...)
	}
	if s.opts.Guard.needsToken() {
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"bearer": {}}}
	}
	text, err := a2av0.NewStaticAgentCardProducer(card).(a2asrv.AgentCardJSONProducer).CardJSON(r.Context())
	if err == nil {
		err = json.Unmarshal(text, &members)
	}
	if err == nil && s.opts.Guard.needsToken() {
		members["securitySchemes"] = jsontext.Value(bearerScheme)
	}
	return members, err
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, value, json.Deterministic(true)) // fails only when the client has left
}

func (s *Server) interfaces(r *http.Request, agent *revision.Revision) []*a2a.AgentInterface {
	server := &url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		server.Scheme = "https"
	}
	if public, err := url.Parse(s.opts.PublicURL); err == nil && public.Host != "" {
		server = public
	}
	base := strings.TrimSuffix(server.String(), "/") + basePath(r)
	overGRPC := a2a.NewAgentInterface(server.Host, a2a.TransportProtocolGRPC)
	if server.Port() == "" {
		overGRPC.URL += map[string]string{"http": ":80", "https": ":443"}[server.Scheme]
	}
	if basePath(r) != "" {
		overGRPC.Tenant = agent.ID()
	}
	return []*a2a.AgentInterface{
		a2a.NewAgentInterface(base+"/", a2a.TransportProtocolJSONRPC),
		a2a.NewAgentInterface(base, a2a.TransportProtocolHTTPJSON),
		overGRPC,
		{URL: base + "/", ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
	}
}

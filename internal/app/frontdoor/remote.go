package frontdoor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/httpx"
)

const (
	listTimeout     = 30 * time.Second
	rememberedWaits = 1024
)

// errUnlisted is for the controller of kagent 1.x, which lists its agents only over gRPC.
var errUnlisted = errors.New("the server has no list of agents, so ask_agent needs a known namespace/name")

// Remote is the agents of a running Bridle or kagent controller, or else the one A2A agent at an address.
type Remote struct {
	base *url.URL
	opts *a2aclient.Options
	// unlisted says that the server has no list, and so serves agents where kagent 1.x does.
	unlisted atomic.Bool
	clients  sync.Map                    // by address
	waits    *lru.Cache[waitKey, string] // the task that each session was left waiting in
}

type waitKey struct{ agent, session string }

// NewRemote returns the backend at an address. It does no I/O.
func NewRemote(address string, opts *a2aclient.Options) (*Remote, error) {
	base, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the remote address is no URL")
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/api")
	waits, err := lru.New[waitKey, string](rememberedWaits)
	return &Remote{base: base, opts: opts, waits: waits}, err
}

// Address returns where an agent takes A2A requests.
func (r *Remote) Address(agent Agent) string {
	if agent.Namespace != "" && r.unlisted.Load() {
		return r.base.JoinPath("agents", agent.Namespace, agent.Name).String()
	}
	return AgentURL(r.base.String(), agent)
}

// AgentURL returns where the server at a valid URL serves an agent.
func AgentURL(server string, agent Agent) string {
	if agent.Namespace == "" {
		return server
	}
	address, _ := url.JoinPath(server, "api", "a2a", url.PathEscape(agent.Namespace), url.PathEscape(agent.Name), "/")
	return address
}

func (r *Remote) client(agent Agent) *a2aclient.Client {
	address := r.Address(agent)
	client, _ := r.clients.LoadOrStore(address, a2aclient.New(address, r.opts))
	return client.(*a2aclient.Client)
}

// Agents implements Backend.
func (r *Remote) Agents(ctx context.Context) ([]Agent, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var list struct {
		Data []struct {
			Agent struct {
				Metadata struct{ Name, Namespace string }
				Spec     struct{ Description string }
			}
		}
	}
	err := r.client(Agent{}).Get(ctx, "/api/agents", &list)
	status := httpx.Status(err)
	unlisted := status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	r.unlisted.Store(unlisted)
	switch {
	case unlisted:
		card, err := r.client(Agent{}).Card(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w, and is no single agent (%w)", errUnlisted, conversation.WithTokenHint(err))
		}
		return []Agent{{Name: card.Name, Description: card.Description}}, nil
	case err != nil:
		return nil, fmt.Errorf("list the agents of %s: %w", httpx.RedactURL(r.base.String()), conversation.WithTokenHint(err))
	}
	var agents []Agent
	for _, item := range list.Data {
		agents = append(agents, Agent{Name: item.Agent.Metadata.Name, Namespace: item.Agent.Metadata.Namespace, Description: item.Agent.Spec.Description})
	}
	return agents, nil
}

// Converse implements Backend.
func (r *Remote) Converse(agent Agent, session string, _ http.Header) (conversation.Conversation, error) {
	task, _ := r.waits.Get(waitKey{agent.ID(), session})
	return &remoteConversation{&conversation.Remote{Client: r.client(agent), Session: session, Task: task}, r, agent}, nil
}

// A remoteConversation notes the task in which a turn is left waiting, since an MCP client passes back only the session.
type remoteConversation struct {
	*conversation.Remote
	backend *Remote
	agent   Agent
}

func (c *remoteConversation) Send(ctx context.Context, message conversation.Message, observe func(conversation.Progress)) (*conversation.Outcome, error) {
	outcome, err := c.Remote.Send(ctx, message, observe)
	if key := (waitKey{c.agent.ID(), c.Session}); c.Task != "" {
		c.backend.waits.Add(key, c.Task)
	} else {
		c.backend.waits.Remove(key)
	}
	return outcome, err
}

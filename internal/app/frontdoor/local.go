package frontdoor

import (
	"context"
	"fmt"
	"net/http"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

// Local is the agents of this process. Its sessions are those of the A2A server and of "bridle run".
type Local struct {
	Runtime *runtime.Runtime
	// Revisions is called for every request, so the list may change.
	Revisions func() []*revision.Revision
}

// Agents implements Backend, with those that the context's identity may use.
func (l Local) Agents(ctx context.Context) ([]Agent, error) {
	var agents []Agent
	for _, rev := range access.From(ctx).Usable(l.Revisions()) {
		agents = append(agents, Agent{Name: rev.Name, Namespace: rev.Namespace, Description: rev.Config.Description})
	}
	return agents, nil
}

// Converse implements Backend.
func (l Local) Converse(agent Agent, session string, header http.Header) (conversation.Conversation, error) {
	rev := revision.Find(l.Revisions(), agent.ID())
	if rev == nil {
		return nil, fmt.Errorf("%s has just been removed", agent.ID())
	}
	caller := a2aserver.Caller(header)
	ref := runtime.Ref{Agent: rev.ID(), ID: session, User: caller.User}
	return &conversation.Local{Session: l.Runtime.Session(ref), Revision: rev, Caller: caller}, nil
}

package playground

import (
	"context"
	"slices"
	"sync"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// rememberedTurns is how many turns keep what is unstored.
const rememberedTurns = 64

// unstored is what a transcript does not hold of a turn that ran here. A nil one holds nothing.
type unstored struct {
	mu       sync.Mutex
	warnings []string
	// unanswered has, by the asking agent's path, a request that is under way or has failed.
	// The runtime can rebuild only those that got a reply.
	unanswered map[string]*sentRequest
}

type sentRequest struct {
	model   string
	request model.Request
}

type unstoredKey struct{}

func (u *unstored) warn(warning string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.warnings = append(u.warnings, warning)
}

func (u *unstored) warned() []string {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.warnings
}

func (u *unstored) request(agent string) *sentRequest {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.unanswered[agent]
}

// askers returns the agents that have an unanswered request.
func (u *unstored) askers() (agents []string) {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for agent, sent := range u.unanswered {
		if sent != nil {
			agents = append(agents, agent)
		}
	}
	return agents
}

func (u *unstored) setRequest(agent string, sent *sentRequest) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unanswered[agent] = sent
}

// Observe wraps runtime.Options.Models, so that the page can show a request that has had no reply.
func Observe(models func(*revision.Model) (model.Model, error)) func(*revision.Model) (model.Model, error) {
	return func(config *revision.Model) (model.Model, error) {
		inner, err := models(config)
		if err != nil {
			return nil, err
		}
		return observed{inner, modelName(config)}, nil
	}
}

type observed struct {
	inner model.Model
	name  string
}

func (o observed) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	u, ours := ctx.Value(unstoredKey{}).(*unstored)
	if !ours {
		return o.inner.Generate(ctx, request, stream)
	}
	sent := &sentRequest{o.name, *request}
	sent.request.Messages = slices.Clone(request.Messages)
	u.setRequest(request.Agent, sent)
	reply, err := o.inner.Generate(ctx, request, stream)
	if err == nil {
		u.setRequest(request.Agent, nil)
	}
	return reply, err
}

package adkx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/artifact"
	"google.golang.org/adk/v2/memory"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool/toolconfirmation"
	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/textx"
)

// A Turn is what ADK is told of a Bridle turn.
type Turn struct{ App, Agent, User, Session, Task, Request string }

// User returns a user's id for ADK, which takes no empty one.
func User(id string) string { return cmp.Or(id, "anonymous") }

// NewInvocation returns a turn as an ADK invocation. Its artifacts, memory and lasting state return errors.
func NewInvocation(ctx context.Context, turn Turn) (agent.InvocationContext, error) {
	caller, err := agent.New(agent.Config{Name: turn.Agent})
	if err != nil {
		return nil, err
	}
	i := &invocation{Context: ctx, agent: caller, id: turn.Task}
	i.session = callSession{NewSession(turn.App, User(turn.User), turn.Session, map[string]any{}, nil, time.Time{})}
	if turn.Request != "" {
		i.content = genai.NewContentFromText(turn.Request, genai.RoleUser)
	}
	return i, nil
}

type invocation struct {
	context.Context
	agent             agent.Agent
	session           session.Session
	content           *genai.Content
	id, branch, scope string
	ended             bool
}

func (i *invocation) Agent() agent.Agent              { return i.agent }
func (i *invocation) Artifacts() agent.Artifacts      { return noArtifacts{} }
func (i *invocation) Memory() agent.Memory            { return noMemory{} }
func (i *invocation) Session() session.Session        { return i.session }
func (i *invocation) InvocationID() string            { return i.id }
func (i *invocation) Branch() string                  { return i.branch }
func (i *invocation) IsolationScope() string          { return i.scope }
func (i *invocation) UserContent() *genai.Content     { return i.content }
func (i *invocation) RunConfig() *agent.RunConfig     { return &agent.RunConfig{} }
func (i *invocation) EndInvocation()                  { i.ended = true }
func (i *invocation) Ended() bool                     { return i.ended }
func (i *invocation) ResumedInput(string) (any, bool) { return nil, false }

func (i *invocation) WithContext(ctx context.Context) agent.InvocationContext {
	return i.WithICDelta(&agent.InvocationContextDelta{Context: &ctx})
}

func (i *invocation) WithICDelta(delta *agent.InvocationContextDelta) agent.InvocationContext {
	changed := *i
	if delta != nil {
		replace(&changed.Context, delta.Context)
		replace(&changed.content, delta.UserContent)
		replace(&changed.agent, delta.Agent)
		replace(&changed.branch, delta.Branch)
		replace(&changed.scope, delta.IsolationScope)
	}
	return &changed
}

func replace[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Unsupported returns the error for something of ADK's that a Bridle agent does not have.
func Unsupported(what string) error {
	return fmt.Errorf("%w: a Bridle agent gives ADK tools no %s", errors.ErrUnsupported, what)
}

const maxHintBytes = 1 << 10

// Hint returns what a confirmation tells a person. ADK's default hint only tells a client how to respond.
func Hint(confirmation toolconfirmation.ToolConfirmation) string {
	if strings.HasSuffix(confirmation.Hint, "with an expected ToolConfirmation payload.") {
		return ""
	}
	return textx.Cut(confirmation.Hint, maxHintBytes)
}

// CheckStateKey refuses state that would have to outlast a call.
func CheckStateKey(key string) error {
	if strings.HasPrefix(key, session.KeyPrefixTemp) {
		return nil
	}
	return Unsupported(fmt.Sprintf("lasting state, so %q cannot be kept", key))
}

// A callSession lasts for one call, so it takes only temporary state.
type callSession struct{ *Session }

func (s callSession) State() session.State { return callState{s.Session.State()} }

type callState struct{ session.State }

func (s callState) Set(key string, value any) error {
	if err := CheckStateKey(key); err != nil {
		return err
	}
	return s.State.Set(key, value)
}

type noArtifacts struct{}

func (noArtifacts) Save(context.Context, string, *genai.Part) (*artifact.SaveResponse, error) {
	return nil, Unsupported("artifacts")
}

func (noArtifacts) List(context.Context) (*artifact.ListResponse, error) {
	return nil, Unsupported("artifacts")
}

func (noArtifacts) Load(context.Context, string) (*artifact.LoadResponse, error) {
	return nil, Unsupported("artifacts")
}

func (noArtifacts) LoadVersion(context.Context, string, int) (*artifact.LoadResponse, error) {
	return nil, Unsupported("artifacts")
}

type noMemory struct{}

func (noMemory) AddSessionToMemory(context.Context, session.Session) error {
	return Unsupported("memory service")
}

func (noMemory) SearchMemory(context.Context, string) (*memory.SearchResponse, error) {
	return nil, Unsupported("memory service")
}

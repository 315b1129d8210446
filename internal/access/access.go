// Package access says who is behind a request, and what they may use.
package access

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/revision"
)

// The roles.
const (
	// Approver may see and decide the waiting calls of other users.
	Approver = "approver"
	// Proxy may name the user for whom it calls.
	Proxy = "proxy"
)

// ErrUnavailable means that a token cannot be checked for now.
var ErrUnavailable = errors.New("the token cannot be checked for now")

// AllAgents is the pattern that matches every agent.
const AllAgents = "*"

// An Identity is a user and their rights. Its zero value has none.
type Identity struct {
	// User owns sessions and memories. The operator's name is empty.
	User  string
	Roles []string
	// Agents holds patterns of "namespace/name", as for [path.Match], or [AllAgents].
	Agents []string
}

// Operator returns the identity of whoever holds the server's own token, or reaches a server that asks for none.
func Operator() Identity {
	return Identity{Roles: []string{Approver, Proxy}, Agents: []string{AllAgents}}
}

// Has reports whether the identity has a role.
func (id Identity) Has(role string) bool { return slices.Contains(id.Roles, role) }

// MayUse reports whether the identity may use the agent "namespace/name". One that it may not must look as if it did not exist.
func (id Identity) MayUse(agentID string) bool {
	return slices.ContainsFunc(id.Agents, func(pattern string) bool {
		matches, _ := path.Match(pattern, agentID) // a malformed pattern matches nothing
		return matches || pattern == AllAgents
	})
}

// Usable returns the agents that the identity may use. The result must not be changed.
func (id Identity) Usable(agents []*revision.Revision) []*revision.Revision {
	if slices.Contains(id.Agents, AllAgents) {
		return agents
	}
	return slices.DeleteFunc(slices.Clone(agents), func(agent *revision.Revision) bool { return !id.MayUse(agent.ID()) })
}

// For returns the user whom a proxy names, with the proxy's agents and none of its roles.
// If the name is empty, or the identity is no proxy, it returns the identity itself.
func (id Identity) For(user string) Identity {
	if user == "" || !id.Has(Proxy) {
		return id
	}
	return Identity{User: user, Agents: id.Agents}
}

// A Grant is what a token proves, and for how long.
type Grant struct {
	Identity
	// Account, unless empty, is the token's user in a list that can later say whether they still have their rights.
	// What a request leaves behind, such as a turn, goes on only while they do: see runtime.Options.Revoked.
	Account string
	// Lifetime, unless nil, ends when the token is revoked.
	Lifetime context.Context
	// Deadline, unless zero, is when a request that is still open must end.
	Deadline time.Time
}

type identityKey struct{}

// With returns a context that carries the identity.
func With(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// From returns the identity of a request that has passed a guard. For any other context it has no rights.
func From(ctx context.Context) Identity {
	id, _ := ctx.Value(identityKey{}).(Identity)
	return id
}

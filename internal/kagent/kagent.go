// Package kagent holds all that exists because kagent's controller does: how a runtime starts under it,
// where it keeps tasks, history and memories, and what its UI reads.
//
// [Start] finds out which [Mode] the process is in. The rest of Bridle asks the [Process] what follows from that.
package kagent

import (
	"context"
	"fmt"
	"net/url"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/runtime"
)

// A Mode is what kagent has to do with a process.
type Mode int

const (
	// Off is a process that takes its agents from manifests or a compiled revision.
	Off Mode = iota
	// Alone is a process that has kagent's config, and no controller.
	Alone
	// Actor is the runtime of one Session of kagent 1.x. It reports to the TaskStore, and is frozen between turns.
	Actor
	// Pod is a replica of an agent of kagent 0.x. Its sessions are in the controller.
	Pod
)

// A Controller says where kagent's controller is, and how it is spoken to.
type Controller struct {
	// Mode is Pod for a 0.x controller. Zero means Actor.
	Mode Mode
	// Agent is the "namespace/name" of a pod's agent.
	Agent string
	// URL is the controller's, as in KAGENT_API_URL or KAGENT_URL.
	URL string
	// IdentityDir holds the actor's identity files. Empty means /run/kagent/identity.
	IdentityDir string
	// RuntimeV1 selects kagent's later generations, which compile the config as {"runtime", "agent"}.
	// Calls then go to PackageRuntime, and carry the placeholder that the egress gateway swaps for a token.
	RuntimeV1 bool
	// CatchUp is for kagent 1.0 and later, where a Session can have tasks that its data lacks, after an upgrade from
	// another runtime or a revert. Before its first turn, a process then imports those from the controller.
	CatchUp bool
	// BeforeSettle runs when a turn is stored and its spans have ended, just before the process may be frozen.
	// It is the place to flush telemetry and drop connections. It may be nil.
	BeforeSettle func(context.Context)
}

// Tasks returns the service that runs turns on rt, and reports them to the controller. It does no I/O.
func (c *Controller) Tasks(rt *runtime.Runtime, work *a2atask.Group) (a2atask.Service, error) {
	if c.Mode == Pod {
		return newPod(c, rt, work)
	}
	client, err := NewClient(c)
	return &actor{rt: rt, work: work, beforeSettle: c.BeforeSettle, client: client}, err
}

func (c *Controller) address() (*url.URL, error) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("the controller's URL %q must look like http://host:port", c.URL)
	}
	return u, nil
}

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
	"github.com/bridle/bridle/internal/httpx"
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

// A Controller says where kagent's controller is, and how it is spoken to. It converts to and from a2aserver.Kagent,
// which describes the fields.
type Controller struct {
	URL, PodAgent, IdentityDir string
	// With RuntimeV1, calls go to PackageRuntime, and carry the placeholder that the egress gateway swaps for a token.
	RuntimeV1    bool
	CatchUp      bool
	BeforeSettle func(context.Context)
}

// Tasks returns the service that runs turns on rt, and reports them to the controller. It does no I/O.
func (c *Controller) Tasks(rt *runtime.Runtime, work *a2atask.Group) (a2atask.Service, error) {
	if c.PodAgent != "" {
		return newPod(c, rt, work)
	}
	client, err := NewClient(c)
	return &actor{rt: rt, work: work, beforeSettle: c.BeforeSettle, client: client}, err
}

func (c *Controller) address() (*url.URL, error) {
	u, err := httpx.ParseURL(c.URL)
	if err != nil {
		return nil, fmt.Errorf("the controller's URL %q must look like http://host:port", c.URL)
	}
	return u, nil
}

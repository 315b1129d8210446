package kagent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
)

// probeTimeout is how long a start waits to learn which controller it has.
const probeTimeout = 2 * time.Second

const servedVersions = "Bridle runs under kagent 0.9, 0.10 and 1.x"

var errUnreleased = errors.New("KAGENT_GRPC_URL is set and KAGENT_URL is not, as by the unreleased controllers between kagent 0.10 and 1.0; " + servedVersions)

func (p *Process) becomePod(ctx context.Context, opts *Options) (err error) {
	p.Mode, p.ReadyPort = Pod, ""
	p.Controller = &Controller{URL: p.env.Get("KAGENT_URL"), IdentityDir: opts.IdentityDir, PodAgent: p.Revision.ID()}
	p.Workspace.Unattended = true
	p.rest, err = newRESTClient(p.Controller)
	if err != nil {
		return err
	}
	p.memories = podMemories{p.rest}
	if folder := p.env.Get("KAGENT_SKILLS_FOLDER"); folder != "" && p.Revision.Config.SkillsDir == "" {
		p.Revision.Config.SkillsDir = folder // the pod's init container has fetched them
		p.Revision, err = recompile(p.Revision)
		if err != nil {
			return err
		}
	}
	return p.rest.checkController(ctx)
}

// checkController refuses a controller that is known not to keep sessions as Bridle needs. One that cannot be
// reached passes, since pods often start while it does.
func (c *restClient) checkController(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var reply struct {
		Version string `json:"kagent_version"`
	}
	_ = c.do(ctx, request{method: http.MethodGet, path: []string{"version"}, reply: &reply}) // without it, the next call decides
	var major, minor int
	if _, err := fmt.Sscanf(strings.TrimPrefix(reply.Version, "v"), "%d.%d.", &major, &minor); err == nil && major+minor > 0 {
		if major == 0 && (minor == 9 || minor == 10) {
			return nil
		}
		return fmt.Errorf("KAGENT_URL names a controller of kagent %.40s, whose REST API Bridle cannot use; %s", reply.Version, servedVersions)
	}
	err := c.do(ctx, request{method: http.MethodGet, path: []string{"api", "sessions", uuid.NewString()}, user: "bridle"})
	if isNotFound(err) && !fromAPI(err) {
		return fmt.Errorf("KAGENT_URL names a server without the /api/sessions of kagent's controller; %s", servedVersions)
	}
	return nil
}

package kagent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/bridle/bridle/runtime/revision"
)

// actorData is the only folder that outlives an actor's turn.
const actorData = "/data"

// load reads kagent's config.
func load(ctx context.Context, opts *Options) (*revision.Loaded, error) {
	if isBootstrapped(opts.Env) {
		return bootstrap(ctx, opts)
	}
	return revision.Load(opts.Env, opts.ConfigDir)
}

func (p *Process) becomeActor(opts *Options) error {
	p.Mode, p.DataDir = Actor, cmp.Or(opts.DataDir, actorData)
	p.Controller = &Controller{URL: p.Runtime.ControlPlaneURL, IdentityDir: opts.IdentityDir, RuntimeV1: p.Generation != revision.GenerationA}
	p.Workspace.OneSession = true
	p.Workspace.Unattended, p.Workspace.SharedSkills = true, "/skills"
	// The golden snapshot keeps what is outside /data, which then need not be shipped after every turn.
	// A read-only root has no such place.
	scratch := filepath.Join(os.TempDir(), fmt.Sprint("bridle-", os.Getuid()))
	if p.Generation == revision.GenerationA && os.MkdirAll(scratch, 0o700) == nil {
		p.CacheDir = filepath.Join(scratch, "skills")
	}
	if isBootstrapped(opts.Env) {
		p.Controller.RuntimeV1, p.Controller.CatchUp = true, true
		p.Workspace.Dir, p.Workspace.Alias = filepath.Join(p.DataDir, workspaceFolder), path.Join(actorData, workspaceFolder)
	}
	var err error
	p.client, err = NewClient(p.Controller)
	p.memories = actorMemories{p.client}
	return err
}

// inData moves a path below /data to the folder that stands for it.
func (p *Process) inData(path string) string {
	if rest, err := filepath.Rel(actorData, path); err == nil && filepath.IsLocal(rest) && p.DataDir != "" {
		return filepath.Join(p.DataDir, rest)
	}
	return path
}

// Disconnect drops the connection to the controller, which would not survive a snapshot.
func (p *Process) Disconnect() {
	if p.client != nil {
		p.client.Disconnect()
	}
}

package kagent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/memory"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// Options is what the operator has set. Empty fields mean kagent's defaults.
type Options struct {
	Env revision.Env
	// ConfigDir holds config.json, DataDir stands for /data, and IdentityDir for /run/kagent/identity.
	ConfigDir, DataDir, IdentityDir string
	// Logger gets a line when start-up has to wait.
	Logger *slog.Logger
}

// A Process is what kagent decides about this process. Each method gives a default, which the operator's settings override.
type Process struct {
	Mode Mode
	// Loaded is kagent's config. In the mode Off it is empty.
	*revision.Loaded
	// Controller is nil unless there is one.
	Controller *Controller
	// Where the runtime keeps what the controller does not. Empty means that kagent does not say.
	DataDir, CacheDir string
	// ReadyPort is where /readyz is probed, if that is not the A2A port.
	ReadyPort string
	// Workspace has kagent's defaults for the file tools and the shell.
	Workspace workspace.Options

	env      revision.Env
	memories memory.Backend // nil without a controller
	client   *Client        // nil unless an actor
	rest     *restClient    // nil unless a pod
}

// None returns the process that kagent has nothing to do with.
func None(env revision.Env) *Process {
	p := &Process{Loaded: &revision.Loaded{Revision: &revision.Revision{Config: &revision.Agent{}}}, env: env}
	p.Workspace.FileSearch, _ = strconv.ParseBool(env.Get("KAGENT_ENABLE_FILE_SEARCH_TOOLS")) // as in kagent, all else is off
	return p
}

// Start reads the config that kagent gave the process. The error is revision.ErrNoConfig if there is none.
func Start(ctx context.Context, opts *Options) (*Process, error) {
	p := None(opts.Env)
	var err error
	p.Loaded, err = load(ctx, opts)
	if err != nil {
		return nil, err
	}
	p.Mode, p.ReadyPort = Alone, "8081"
	if p.Generation != revision.GenerationA {
		p.Workspace.Always, p.Workspace.FileSearch = true, true
	}
	switch {
	case p.Runtime.ControlPlaneURL != "":
		err = p.becomeActor(opts)
	case p.env.Get("KAGENT_URL") != "":
		err = p.becomePod(ctx, opts)
	case p.env.Get("KAGENT_GRPC_URL") != "":
		err = errUnreleased
	}
	return p, err
}

// recompile returns the revision of a config that has been changed. It keeps the keys and headers that were taken out of it.
func recompile(rev *revision.Revision) (*revision.Revision, error) {
	changed, err := revision.New(rev.Namespace, rev.Name, rev.Config, rev.Card)
	if err != nil {
		return nil, err
	}
	return changed.WithValues(rev.Env(nil)), nil
}

// Warnings says what the config asks for and does not get.
func (p *Process) Warnings() []string {
	warnings := slices.Clone(p.Loaded.Warnings)
	if len(p.Unknown) > 0 {
		warnings = append(warnings, "the config has keys that Bridle does not know: "+strings.Join(p.Unknown, ", "))
	}
	if p.Revision.Config.ShareTools && p.Mode != Pod {
		warnings = append(warnings, "share_tools has no effect without a kagent 0.10 controller, which keeps the links")
	}
	return warnings
}

// StoreLocation returns where sessions are kept, given what the operator chose. It is empty if neither says.
func (p *Process) StoreLocation(chosen string) (string, error) {
	database := p.Revision.Config.SessionDBURL
	scheme, path, _ := strings.Cut(database, ":///")
	path, _, _ = strings.Cut(path, "?")
	switch {
	case p.Mode == Actor && strings.HasPrefix(strings.ToLower(chosen), "s3://"):
		return "", errors.New("under kagent every Session keeps its conversation under the same key, so they cannot share a bucket: unset BRIDLE_STORE")
	case p.Mode == Pod && chosen != "":
		return "", errors.New("under kagent 0.x the controller keeps the sessions, where its UI and its own runtime find them: unset BRIDLE_STORE")
	case p.Mode == Pod:
		return p.rest.base.Redacted(), nil
	case chosen != "":
		return chosen, nil
	case database != "" && !strings.HasPrefix(scheme, "sqlite"):
		return "", errors.New("session_db_url names a database server, which Bridle does not use: set BRIDLE_STORE to a directory or s3://bucket/prefix")
	case path != "" && path != ":memory:":
		return p.inData(filepath.Dir(path)), nil
	}
	return p.DataDir, nil
}

// OpenStore opens the store at a location.
func (p *Process) OpenStore(location string) (snapshot.Store, error) {
	if p.Mode == Pod {
		return &podStore{Store: snapshot.Memory(), client: p.rest}, nil
	}
	return snapshot.Open(location, p.env.Lookup)
}

// Memories returns where memories are kept: in the controller, or else in the store.
func (p *Process) Memories(store snapshot.Store) memory.Backend {
	return cmp.Or(p.memories, memory.InStore(store))
}

// Tools returns the tools that the controller gives an agent, or nil.
func (p *Process) Tools(agent *revision.Agent) toolbridge.Source {
	if p.Mode != Pod || !agent.ShareTools {
		return nil
	}
	return newShareTools(p.rest, p.env.Get("KAGENT_UI_URL"))
}

// Identity says what tools learn of the caller: what kagent's config says, else its variables.
func (p *Process) Identity() toolbridge.Identity {
	identity, config := toolbridge.ReadIdentity(p.env), p.Runtime.TokenPropagation
	identity.PropagateToken = identity.PropagateToken || config.Enabled
	if config.STSWellKnownURI != "" {
		identity.STSWellKnownURI, identity.STSResources, identity.STSAudiences = config.STSWellKnownURI, config.Resources, config.Audiences
	}
	return identity
}

// MaxRequestBytes returns the config's limit on a request, or zero if it has none.
func (p *Process) MaxRequestBytes() int {
	if p.Runtime.MaxContentLength == nil {
		return 0
	}
	return int(min(cmp.Or(*p.Runtime.MaxContentLength, math.MaxInt32), math.MaxInt32))
}

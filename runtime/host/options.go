package host

import (
	"log/slog"
	"time"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// A Mode says whom a host works for, which decides what it listens on, confines and logs.
type Mode int

const (
	// Local is for one trusted user, as "bridle run" is. It opens no port, and commands have the process's rights.
	Local Mode = iota
	// Server is for several users, as "bridle serve -f" is. It binds a port, confines commands and logs every turn.
	Server
	// Kagent is a Server whose agent and defaults come from kagent's config and variables.
	// If those name a controller, it reports to that.
	Kagent
)

// Options configures a Host. Each zero value means the default of the bridle command.
type Options struct {
	Mode Mode
	// Env supplies keys and the variables of providers, kagent and OpenTelemetry. Nil means the process's environment.
	Env revision.Env

	// Manifests is the files and folders that declare the agents, and Compile says how they are read.
	Manifests []string
	Compile   manifest.Options
	// Root names the agent of the manifests that must work, and is served at "/". Empty means the only one that no other calls, if any.
	Root string
	// AllowBroken lets a host start although no agent of the manifests works.
	AllowBroken bool
	// Revision is a compiled agent, in place of Manifests. With neither, a host runs any revision that it is given.
	Revision *revision.Revision
	// ConfigDir holds kagent's config.json, and IdentityDir stands for /run/kagent/identity.
	ConfigDir, IdentityDir string

	// Location is where sessions are kept: a directory or s3://bucket/prefix.
	// Empty means where kagent says, or else the user's state folder.
	Location string
	// Store is a store that the caller has opened and will close, in place of Location.
	Store snapshot.Store
	// DataDir holds workspaces and plugins' data. Empty means the store's directory, or for a bucket the user's
	// state folder. With Store it means a temporary folder, which Close removes.
	DataDir string
	// CacheDir holds fetched skills.
	CacheDir string

	// Models makes the model of an agent. Nil means the provider that the agent names, called with Providers.
	Models    func(*revision.Model) (model.Model, error)
	Providers model.Options
	Fallback  Fallback

	// Tools are offered to every agent and subagent. For a choice by agent, set Bridge.Sources.
	Tools []*toolbridge.Tool
	// Bridge configures MCP servers and remote agents. The host sets its Env, Identity, Sandbox and ServersDir.
	Bridge    toolbridge.Options
	Workspace Workspace
	// Sandbox widens or narrows what a server's commands can reach, and NoSandbox leaves them unconfined.
	Sandbox   sandbox.Sandbox
	NoSandbox bool

	Limits runtime.Limits
	// Subagents is the mode of a binding that names none. Empty means revision.AsTool.
	Subagents revision.Mode
	// Relay makes the answer of a subagent that is called alone its parent's, unless the parent's config says otherwise.
	Relay bool
	// Follow moves a session to its agent's current revision at each message.
	Follow bool

	Serving Serving

	// Logger gets warnings and a line for each turn. Nil means standard error, in LogFormat ("text" or "json") and
	// from LogLevel up. A Local host with neither Logger nor LogLevel logs only warnings.
	Logger              *slog.Logger
	LogLevel, LogFormat string
	// Version is the service's version in telemetry.
	Version string

	// Configure may change the runtime's options after the host has filled them in, as to wrap Models or set a TracerProvider.
	Configure func(*runtime.Options)
}

// A Fallback is the model that answers when an agent's own has failed after its retries.
type Fallback struct {
	Model *revision.Model
	// URL and APIKey default to the provider's own host and usual variable.
	URL, APIKey string
}

// Workspace configures the file tools and the shell. A nil pointer leaves the choice to the mode.
type Workspace struct {
	// Enabled gives the tools to every agent, or if false only to those with skills.
	Enabled *bool
	// Unattended runs shell commands and plugins' servers without approval.
	Unattended *bool
	// PassEnv names further variables that commands see.
	PassEnv []string
}

// Serving configures the port of a Server or Kagent host.
type Serving struct {
	// Host is the address to listen on. Empty means loopback, unless kagent's config or controller needs more.
	Host string
	// Port defaults to kagent's, $PORT or 8080; "0" picks a free one. ReadyPort moves kagent's /readyz from 8081.
	Port, ReadyPort string
	// Token is the operator's bearer token. Any address but loopback needs it, TokensFile, OIDC or NoAuth.
	Token string
	// TokensFile is a YAML list of {user, token, roles, agents}, whose edits Serve follows.
	TokensFile string
	OIDC       OIDC
	NoAuth     bool
	// PublicURL is the address that cards announce, behind a proxy.
	PublicURL       string
	MaxRequestBytes int
	// Metrics serves Prometheus's metrics at /metrics, except under kagent 1.x.
	Metrics bool
	// DrainTimeout is how long running turns get at shutdown.
	DrainTimeout time.Duration
	// SessionTTL is how long a session may be idle before it is deleted. Zero means for ever.
	SessionTTL time.Duration
	// Push configures the notifications of tasks' waits and ends.
	Push a2aserver.Push
}

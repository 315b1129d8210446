package toolbridge

import (
	"cmp"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// The values that zero Options stand for.
const (
	DefaultMaxResultBytes = 16 << 20
	DefaultConnectWait    = 5 * time.Second
	DefaultRefresh        = 30 * time.Second
)

// Options configures a Bridge. The zero value is ready to use.
type Options struct {
	// Sources returns an agent's further tools, such as skills and memory. Nil means none, and nil elements are skipped.
	// Each Feature that the agent asks for needs a Provider among them.
	Sources func(*revision.Agent) []Source
	// Env is where a stdio server's PATH, HOME, locale, proxy and trust bundle come from. No other variable
	// is passed on. With nil, the server gets only the variables in its own config.
	Env revision.Env
	// Sandbox confines stdio servers. Where the kernel cannot, none starts. Nil confines nothing.
	Sandbox *sandbox.Sandbox
	// ServersDir holds a home folder for each confined stdio server.
	ServersDir string
	// Identity says what is passed on of the caller. The zero value passes on only allowed_headers.
	Identity Identity
	// MaxResultBytes limits one message from an MCP server, and one answer of a remote agent.
	// Zero means DefaultMaxResultBytes.
	MaxResultBytes int
	// ConnectWait is how long a turn waits for an MCP server's tools before it goes on without them.
	// A stdio server's first start gets six times as long. Zero means DefaultConnectWait.
	ConnectWait time.Duration
	// Refresh is the age at which a turn has a server's tools listed again in the background.
	// At ten times that age the turn waits for the new list. Zero means DefaultRefresh.
	Refresh time.Duration
}

// Identity says how the caller's token reaches MCP servers and remote agents.
type Identity struct {
	// PropagateToken passes on the caller's Authorization header.
	PropagateToken bool
	// STSWellKnownURI is the metadata address of a token service. With it, the caller's bearer token
	// is exchanged (RFC 8693) for one that is meant for STSResources and STSAudiences.
	STSWellKnownURI            string
	STSResources, STSAudiences []string
	// ActorTokenFile holds the agent's own token for the exchange. Empty means the pod's service account token.
	ActorTokenFile string
}

// ReadIdentity reads kagent's variables for token propagation and exchange.
func ReadIdentity(env revision.Env) Identity {
	get := func(name string) string { return strings.TrimSpace(env.Get(name)) }
	list := func(name string) []string { return strings.Fields(strings.ReplaceAll(get(name), ",", " ")) }
	return Identity{
		PropagateToken:  strings.EqualFold(get("KAGENT_PROPAGATE_TOKEN"), "true"),
		STSWellKnownURI: cmp.Or(get("KAGENT_STS_WELL_KNOWN_URI"), get("STS_WELL_KNOWN_URI")),
		STSResources:    list("KAGENT_STS_RESOURCE"),
		STSAudiences:    list("KAGENT_STS_AUDIENCE"),
	}
}

package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

// Defaults of kagent's and kmcp's CRDs.
const (
	defaultServerTimeout = 30 * time.Second
	defaultMCPServerPort = 3000
)

// A binding is an agent's use of an MCP server, in either version of the API.
type binding struct {
	ref            *typedRef
	defaultKind    string
	tools, gated   yamlfile.Value
	approval       revision.Approval
	allowedHeaders []string
	headers        []header
}

func namesIn(list yamlfile.Value) (names []Name, texts []string) {
	for _, item := range list.Items() {
		names, texts = append(names, Name{item.Scalar(), item.Position}), append(texts, item.Scalar())
	}
	return names, texts
}

func (c *compilation) bindServer(scope *scope, b binding) {
	k, at := b.ref.key(cmp.Or(b.ref.Kind, b.defaultKind), scope.owner.namespace), b.ref.Field("name")
	tools, allowed := namesIn(b.tools)
	gated, _ := namesIn(b.gated)
	config := c.server(scope.owner, at, k, b.headers)
	scope.Servers = append(scope.Servers, Server{Name{k.name, at.Position}, config, c.needsToken(k), tools, gated})
	if config == nil {
		return
	}
	restrict := func(servers []revision.MCPServer) []revision.MCPServer {
		for i := range servers {
			servers[i].Tools, servers[i].Approval, servers[i].AllowedHeaders = allowed, b.approval, b.allowedHeaders
		}
		return servers
	}
	agent := scope.agent
	agent.HTTPTools = append(agent.HTTPTools, restrict(slices.Clone(config.HTTPTools))...)
	agent.SSETools = append(agent.SSETools, restrict(slices.Clone(config.SSETools))...)
	for _, server := range config.StdioTools {
		server.Tools, server.Approval = allowed, b.approval
		agent.StdioTools = append(agent.StdioTools, server)
	}
}

// needsToken reports whether a server answers only a caller's or an actor's token.
func (c *compilation) needsToken(k key) bool {
	r := c.get(k)
	if r == nil {
		return false
	}
	spec, ok := r.spec.(*remoteServer)
	return ok && (spec.TokenPassthrough || spec.ActorJWT != nil && c.url(k) == "")
}

// server returns an agent that has the one server, or nil.
func (c *compilation) server(from *resource, at yamlfile.Value, k key, headers []header) *revision.Agent {
	if kinds := []string{kindRemoteServer, kindMCPServer, kindService}; !slices.Contains(kinds, k.kind) {
		c.fail(ResolvedRefs, at, "%s: kind %.64q is not an MCP server%s; use one of %s", from, k.kind, textx.Hint(k.kind, kinds), strings.Join(kinds, ", "))
		return nil
	}
	params, sse := revision.MCPParams{URL: c.url(k), Timeout: defaultServerTimeout.Seconds()}, false
	passthrough := false
	switch r := c.get(k); {
	case r == nil && params.URL == "" && c.options.Mode == Lenient:
		params.URL = AbsentURL
	case r == nil && params.URL == "":
		c.missing(from, at, k, "--url "+k.name+"=URL")
		return nil
	case r == nil:
	case !c.use(r):
		return nil
	case k.kind == kindRemoteServer:
		spec := r.spec.(*remoteServer)
		c.checkReference(from, at, r, spec.AllowedNamespaces)
		c.warnOfActorJWT(r, spec.ActorJWT)
		passthrough = spec.TokenPassthrough
		params = revision.MCPParams{
			URL: c.address(r, spec.Field("url"), spec.URL), Headers: c.headers(r, nil, spec.HeadersFrom), TLS: c.tls(r, spec.TLS),
			Timeout: cmp.Or(spec.Timeout, defaultServerTimeout).Seconds(), SSEReadTimeout: spec.SSEReadTimeout.Seconds(),
		}
		sse = spec.Protocol == "SSE"
		if !sse {
			params.TerminateOnClose = cmp.Or(spec.TerminateOnClose, new(true))
		}
	case k.kind == kindMCPServer:
		spec := r.spec.(*mcpServer)
		c.checkReference(from, at, r, nil)
		if c.options.StartServers && params.URL == "" && startHint(r) != "" {
			return &revision.Agent{StdioTools: []revision.StdioServer{c.command(r, spec)}}
		}
		params.URL = c.address(r, spec.Value, fmt.Sprintf("http://%s.%s:%d/mcp", k.name, k.namespace, cmp.Or(spec.Deployment.Port, defaultMCPServerPort)))
		params.Timeout = cmp.Or(spec.Timeout, defaultServerTimeout).Seconds()
	default:
		c.checkReference(from, at, r, nil)
		params.URL, sse = c.service(r)
	}
	params.Headers = c.headers(from, params.Headers, headers)
	// An address from the command line may be of the other transport, which its path tells by convention.
	if given := strings.TrimSuffix(c.url(k), "/"); strings.HasSuffix(given, "/sse") || strings.HasSuffix(given, "/mcp") {
		sse = strings.HasSuffix(given, "/sse")
	}
	servers := []revision.MCPServer{{Name: k.name, Params: params, TokenPassthrough: passthrough}}
	if sse {
		return &revision.Agent{SSETools: servers}
	}
	return &revision.Agent{HTTPTools: servers}
}

// startHint is not empty for an MCPServer that Bridle could start.
func startHint(r *resource) string {
	if spec, ok := r.spec.(*mcpServer); ok && spec.Deployment.Cmd != "" && spec.TransportType != "http" {
		return fmt.Sprintf(", or --start-servers to run %.100q on this machine", spec.Deployment.Cmd)
	}
	return ""
}

func (c *compilation) command(r *resource, spec *mcpServer) revision.StdioServer {
	env := map[string]string{}
	for _, ref := range spec.Deployment.SecretRefs {
		k := key{kindSecret, r.namespace, ref.Name}
		if c.get(k) == nil && c.mounted[k] == nil {
			if c.options.Mode != Lenient {
				c.missing(r, ref.Value, k, "")
			}
			continue
		}
		for _, field := range c.fields(k) {
			env[field] = c.secret(r, ref.Value, ref.Name, field, "")
		}
	}
	maps.Copy(env, spec.Deployment.Env)
	return revision.StdioServer{Name: r.name, Command: spec.Deployment.Cmd, Args: spec.Deployment.Args, Env: env, Timeout: spec.Timeout.Seconds()}
}

// service finds a Service's MCP endpoint by the annotations and the appProtocol that kagent reads.
func (c *compilation) service(r *resource) (address string, sse bool) {
	annotation := func(name string) string {
		return r.Field("metadata").Field("annotations").Field("kagent.dev/mcp-service-" + name).Scalar()
	}
	port, ports := annotation("port"), r.Field("spec").Field("ports").Items()
	for _, candidate := range ports {
		if len(ports) == 1 || strings.EqualFold(candidate.Field("appProtocol").Scalar(), "mcp") {
			port = cmp.Or(port, candidate.Field("port").Scalar())
		}
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && c.url(r.key) == "" {
		c.fail(ResolvedRefs, r.Value, "%s has no port for MCP; annotate it with kagent.dev/mcp-service-port, or pass --url %s=URL", r, r.name)
		return "", false
	}
	own := fmt.Sprintf("http://%s.%s:%s/%s", r.name, r.namespace, port, strings.TrimPrefix(cmp.Or(annotation("path"), "mcp"), "/"))
	return c.address(r, r.Value, own), annotation("protocol") == "SSE"
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
)

// settings is what BRIDLE_* variables, and the flags that mirror some of them, can set. Zero means the default.
type settings struct {
	host     host.Options
	sessions string
	confine  *bool

	table []setting
}

// newHost returns the host of the settings, which runs the agents of src. With a nil src it runs whatever it is given.
func (s *settings) newHost(ctx context.Context, src *source) (*host.Host, error) {
	limited := limitMemory()
	opts := s.host
	opts.Version, opts.Follow, opts.NoSandbox = version(), s.sessions == "follow", s.confine != nil && !*s.confine
	if src != nil {
		if err := src.configure(&opts); err != nil {
			return nil, err
		}
	}
	h, err := host.New(ctx, &opts)
	if err != nil {
		return nil, explainNoConfig(err)
	}
	go func() {
		if err := <-limited; err != nil {
			h.Logger().Debug("no memory limit was read", "error", err)
		}
	}()
	return h, nil
}

// A setting is a variable and, for some, a flag that overrides it.
type setting struct {
	variable string
	parse    parser
	flag     string
	usage    string
}

func (s *settings) all() []setting {
	if s.table != nil {
		return s.table
	}
	s.table = []setting{
		{"BRIDLE_STORE", into(&s.host.Location, anyText), "store", "`location` of sessions: a directory or s3://bucket/prefix"},
		{"BRIDLE_LOG_LEVEL", into(&s.host.LogLevel, anyText), "log-level", "log at this `level`: debug, info, warn or error"},
		{"BRIDLE_UNATTENDED", into(&s.host.Workspace.Unattended, boolean), "unattended", "run the agent's shell commands without asking"},
		{"BRIDLE_PUBLIC_URL", into(&s.host.Serving.PublicURL, httpURL), "public-url", "the `URL` that agent cards announce, behind a proxy"},
		{"BRIDLE_DRAIN_TIMEOUT", into(&s.host.Serving.DrainTimeout, duration), "drain-timeout", "`time` that running turns get at shutdown, by default 4s"},
		{"BRIDLE_SESSION_TTL", into(&s.host.Serving.SessionTTL, duration), "session-ttl", "delete sessions that are idle for this `time`, such as 30d"},
		{"BRIDLE_SESSIONS", into(&s.sessions, oneOf("keep", "follow")), "sessions", "`policy` when an agent changes: its sessions keep their revision (the default), or follow"},
		{"BRIDLE_TOKENS_FILE", into(&s.host.Serving.TokensFile, anyText), "tokens", "`file` of users' tokens, a YAML list of {user, token, roles, agents}"},
		{"BRIDLE_OIDC_ISSUER", into(&s.host.Serving.OIDC.Issuer, anyText), "oidc-issuer", "take JWTs from the OpenID Connect provider at this `URL`"},
		{"BRIDLE_OIDC_AUDIENCE", into(&s.host.Serving.OIDC.Audience, anyText), "oidc-audience", "the audience `name` that a JWT must have"},

		{variable: "BRIDLE_OIDC_USER_CLAIM", parse: into(&s.host.Serving.OIDC.UserClaim, anyText)},
		{variable: "BRIDLE_OIDC_ROLES_CLAIM", parse: into(&s.host.Serving.OIDC.RolesClaim, anyText)},
		{variable: "BRIDLE_OIDC_AGENTS_CLAIM", parse: into(&s.host.Serving.OIDC.AgentsClaim, anyText)},
		{variable: "BRIDLE_DATA_DIR", parse: into(&s.host.DataDir, anyText)},
		{variable: "BRIDLE_CACHE_DIR", parse: into(&s.host.CacheDir, anyText)},
		{variable: "BRIDLE_LOG_FORMAT", parse: into(&s.host.LogFormat, oneOf("text", "json"))},
		{variable: "BRIDLE_TOKEN", parse: into(&s.host.Serving.Token, anyText)},
		{variable: "BRIDLE_NOTIFY_URL", parse: into(&s.host.Serving.Push.NotifyURL, httpURL)},
		{variable: "BRIDLE_NOTIFY_TOKEN", parse: into(&s.host.Serving.Push.NotifyToken, anyText)},
		{variable: "BRIDLE_PUSH_ALLOW", parse: into(&s.host.Serving.Push.Allow, commaList)},
		{variable: "BRIDLE_PUSH_KEY", parse: into(&s.host.Serving.Push.Key, anyText)},
		{variable: "BRIDLE_READY_PORT", parse: into(&s.host.Serving.ReadyPort, port)},
		{variable: "BRIDLE_IDENTITY_DIR", parse: into(&s.host.IdentityDir, anyText)},
		{variable: "BRIDLE_MAX_REQUEST_BYTES", parse: into(&s.host.Serving.MaxRequestBytes, size)},

		{variable: "BRIDLE_SUBAGENTS", parse: into(&s.host.Subagents, revision.ParseMode)},
		{variable: "BRIDLE_RELAY", parse: into(&s.host.Relay, onOrOff)},
		{variable: "BRIDLE_MAX_STEPS", parse: into(&s.host.Limits.Steps, count)},
		{variable: "BRIDLE_MAX_TOKENS", parse: into(&s.host.Limits.Tokens, count)},
		{variable: "BRIDLE_TURN_TIMEOUT", parse: into(&s.host.Limits.Time, duration)},
		{variable: "BRIDLE_MAX_REPEATS", parse: into(&s.host.Limits.Repeats, count)},
		{variable: "BRIDLE_MAX_PARALLEL_CALLS", parse: into(&s.host.Limits.ParallelCalls, count)},
		{variable: "BRIDLE_MAX_DEPTH", parse: into(&s.host.Limits.Depth, count)},
		{variable: "BRIDLE_EXCERPT_BYTES", parse: into(&s.host.Limits.ExcerptBytes, size)},
		{variable: "BRIDLE_MAX_OFFERED_TOOLS", parse: into(&s.host.Limits.OfferedTools, count)},
		{variable: "BRIDLE_RECENT_STEPS", parse: into(&s.host.Limits.RecentSteps, count)},
		{variable: "BRIDLE_MAX_CONCURRENT_TURNS", parse: into(&s.host.Limits.ConcurrentTurns, count)},
		{variable: "BRIDLE_BUSY_WAIT", parse: into(&s.host.Limits.BusyWait, duration)},

		{variable: "BRIDLE_MODEL_RETRIES", parse: into(&s.host.Providers.Retries, retries)},
		{variable: "BRIDLE_MODEL_BACKOFF", parse: into(&s.host.Providers.Backoff, duration)},
		{variable: "BRIDLE_MODEL_MAX_RETRY_WAIT", parse: into(&s.host.Providers.MaxRetryWait, duration)},
		{variable: "BRIDLE_MODEL_FIRST_BYTE_TIMEOUT", parse: into(&s.host.Providers.FirstByteTimeout, duration)},
		{variable: "BRIDLE_MODEL_IDLE_TIMEOUT", parse: into(&s.host.Providers.IdleTimeout, duration)},
		{variable: "BRIDLE_PROMPT_CACHING", parse: into(&s.host.Providers.PromptCaching, boolean)},
		{variable: "BRIDLE_MAX_REPLY_BYTES", parse: into(&s.host.Providers.MaxReplyBytes, size)},
		{variable: "BRIDLE_FALLBACK_MODEL", parse: into(&s.host.Fallback.Model, revision.ParseModel)},
		{variable: "BRIDLE_FALLBACK_URL", parse: into(&s.host.Fallback.URL, httpURL)},
		{variable: "BRIDLE_FALLBACK_API_KEY", parse: into(&s.host.Fallback.APIKey, anyText)},

		{variable: "BRIDLE_MAX_RESULT_BYTES", parse: into(&s.host.Bridge.MaxResultBytes, size)},
		{variable: "BRIDLE_MCP_CONNECT_WAIT", parse: into(&s.host.Bridge.ConnectWait, duration)},
		{variable: "BRIDLE_MCP_REFRESH", parse: into(&s.host.Bridge.Refresh, duration)},
		{variable: "BRIDLE_WORKSPACE_TOOLS", parse: into(&s.host.Workspace.Enabled, boolean)},
		{variable: "BRIDLE_SANDBOX", parse: into(&s.confine, boolean)},
		{variable: "BRIDLE_SANDBOX_READ", parse: into(&s.host.Sandbox.Read, commaList)},
		{variable: "BRIDLE_SANDBOX_WRITE", parse: into(&s.host.Sandbox.Write, commaList)},
		{variable: "BRIDLE_SANDBOX_PORTS", parse: into(&s.host.Sandbox.Ports, portList)},
		{variable: "BRIDLE_PASS_ENV", parse: into(&s.host.Workspace.PassEnv, commaList)},
	}
	return s.table
}

// addFlags adds the named flags of the table.
func (s *settings) addFlags(flags *pflag.FlagSet, names ...string) {
	for _, setting := range s.all() {
		if !slices.Contains(names, setting.flag) {
			continue
		}
		usage := setting.usage + " (or " + setting.variable + ")"
		if strings.Contains(usage, "`") { // it names its value
			flags.Func(setting.flag, usage, setting.parse)
		} else {
			flags.BoolFunc(setting.flag, usage, setting.parse)
		}
	}
}

// addHostFlags adds the flags that every command that runs agents has.
func (s *settings) addHostFlags(flags *pflag.FlagSet) {
	s.addFlags(flags, "store", "log-level", "unattended")
}

// readVariables reads each variable that is set, unless its flag was given.
func (s *settings) readVariables(flags *pflag.FlagSet) error {
	s.host.Compile.StartServers, _ = flags.GetBool("start-servers") // a source's flag, which not every command has
	var errs []error
	known := []string{"BRIDLE_FLUSH_TIMEOUT"} // package telemetry reads it
	for _, setting := range s.all() {
		known = append(known, setting.variable)
		text := os.Getenv(setting.variable)
		if strings.TrimSpace(text) == "" || flags.Changed(setting.flag) {
			continue
		}
		if err := setting.parse(text); err != nil && strings.HasSuffix(setting.variable, "_URL") { // a URL can hold a password
			errs = append(errs, fmt.Errorf("%s: %w", setting.variable, err))
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s is %q: %w", setting.variable, text, err))
		}
	}
	warnOfMisspellings(known)
	return errors.Join(errs...)
}

// warnOfMisspellings keeps quiet about names that are far from ours: those of secrets, and those that Kubernetes
// sets for a Service named bridle.
func warnOfMisspellings(known []string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, "BRIDLE_") || slices.Contains(known, name) {
			continue
		}
		if meant := textx.Nearest(name, known); levenshtein.ComputeDistance(name, meant) <= 2 {
			warnf("%s has no effect (did you mean %s?)", name, meant)
		}
	}
}

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// settings is what BRIDLE_* variables, and the flags that mirror some of them, can set. Zero means the default.
type settings struct {
	store, dataDir, cacheDir string
	logLevel, logFormat      string

	subagents revision.Mode
	sessions  string
	limits    runtime.Limits
	models    model.Options
	tools     toolbridge.Options

	fallback                 *revision.Model
	fallbackURL, fallbackKey string

	unattended, workspaceTools *bool
	confine                    *bool
	sandbox                    sandbox.Sandbox
	startServers               bool
	passEnv                    []string

	token, publicURL, readyPort, identityDir string
	maxRequestBytes                          int
	drainTimeout, sessionTTL                 time.Duration

	table []setting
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
		{"BRIDLE_STORE", into(&s.store, anyText), "store", "`location` of sessions: a directory or s3://bucket/prefix"},
		{"BRIDLE_LOG_LEVEL", into(&s.logLevel, anyText), "log-level", "log at this `level`: debug, info, warn or error"},
		{"BRIDLE_UNATTENDED", into(&s.unattended, boolean), "unattended", "run the agent's shell commands without asking"},
		{"BRIDLE_PUBLIC_URL", into(&s.publicURL, httpURL), "public-url", "the `URL` that agent cards announce, behind a proxy"},
		{"BRIDLE_DRAIN_TIMEOUT", into(&s.drainTimeout, duration), "drain-timeout", "`time` that running turns get at shutdown, by default 4s"},
		{"BRIDLE_SESSION_TTL", into(&s.sessionTTL, duration), "session-ttl", "delete sessions that are idle for this `time`, such as 30d"},
		{"BRIDLE_SESSIONS", into(&s.sessions, oneOf("keep", "follow")), "sessions", "`policy` when an agent changes: its sessions keep their revision (the default), or follow"},

		{variable: "BRIDLE_DATA_DIR", parse: into(&s.dataDir, anyText)},
		{variable: "BRIDLE_CACHE_DIR", parse: into(&s.cacheDir, anyText)},
		{variable: "BRIDLE_LOG_FORMAT", parse: into(&s.logFormat, oneOf("text", "json"))},
		{variable: "BRIDLE_TOKEN", parse: into(&s.token, anyText)},
		{variable: "BRIDLE_READY_PORT", parse: into(&s.readyPort, port)},
		{variable: "BRIDLE_IDENTITY_DIR", parse: into(&s.identityDir, anyText)},
		{variable: "BRIDLE_MAX_REQUEST_BYTES", parse: into(&s.maxRequestBytes, size)},

		{variable: "BRIDLE_SUBAGENTS", parse: into(&s.subagents, revision.ParseMode)},
		{variable: "BRIDLE_MAX_STEPS", parse: into(&s.limits.Steps, count)},
		{variable: "BRIDLE_MAX_TOKENS", parse: into(&s.limits.Tokens, count)},
		{variable: "BRIDLE_TURN_TIMEOUT", parse: into(&s.limits.Time, duration)},
		{variable: "BRIDLE_MAX_REPEATS", parse: into(&s.limits.Repeats, count)},
		{variable: "BRIDLE_MAX_PARALLEL_CALLS", parse: into(&s.limits.ParallelCalls, count)},
		{variable: "BRIDLE_MAX_DEPTH", parse: into(&s.limits.Depth, count)},
		{variable: "BRIDLE_EXCERPT_BYTES", parse: into(&s.limits.ExcerptBytes, size)},
		{variable: "BRIDLE_MAX_CONCURRENT_TURNS", parse: into(&s.limits.ConcurrentTurns, count)},
		{variable: "BRIDLE_BUSY_WAIT", parse: into(&s.limits.BusyWait, duration)},

		{variable: "BRIDLE_MODEL_RETRIES", parse: into(&s.models.Retries, retries)},
		{variable: "BRIDLE_MODEL_BACKOFF", parse: into(&s.models.Backoff, duration)},
		{variable: "BRIDLE_MODEL_MAX_RETRY_WAIT", parse: into(&s.models.MaxRetryWait, duration)},
		{variable: "BRIDLE_MODEL_FIRST_BYTE_TIMEOUT", parse: into(&s.models.FirstByteTimeout, duration)},
		{variable: "BRIDLE_MODEL_IDLE_TIMEOUT", parse: into(&s.models.IdleTimeout, duration)},
		{variable: "BRIDLE_MAX_REPLY_BYTES", parse: into(&s.models.MaxReplyBytes, size)},
		{variable: "BRIDLE_FALLBACK_MODEL", parse: into(&s.fallback, revision.ParseModel)},
		{variable: "BRIDLE_FALLBACK_URL", parse: into(&s.fallbackURL, httpURL)},
		{variable: "BRIDLE_FALLBACK_API_KEY", parse: into(&s.fallbackKey, anyText)},

		{variable: "BRIDLE_MAX_RESULT_BYTES", parse: into(&s.tools.MaxResultBytes, size)},
		{variable: "BRIDLE_MCP_CONNECT_WAIT", parse: into(&s.tools.ConnectWait, duration)},
		{variable: "BRIDLE_MCP_REFRESH", parse: into(&s.tools.Refresh, duration)},
		{variable: "BRIDLE_WORKSPACE_TOOLS", parse: into(&s.workspaceTools, boolean)},
		{variable: "BRIDLE_SANDBOX", parse: into(&s.confine, boolean)},
		{variable: "BRIDLE_SANDBOX_READ", parse: into(&s.sandbox.Read, commaList)},
		{variable: "BRIDLE_SANDBOX_WRITE", parse: into(&s.sandbox.Write, commaList)},
		{variable: "BRIDLE_SANDBOX_PORTS", parse: into(&s.sandbox.Ports, portList)},
		{variable: "BRIDLE_PASS_ENV", parse: into(&s.passEnv, commaList)},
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
	s.startServers, _ = flags.GetBool("start-servers") // a source's flag, which not every command has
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

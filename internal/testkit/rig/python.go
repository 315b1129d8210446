package rig

import (
	"net"
	"path/filepath"
	"testing"
)

// LiteLLM starts a LiteLLM proxy with the given YAML as its config, and returns its URL, which has no path.
// The test must run under .ci/offline.
func LiteLLM(t testing.TB, config string) string {
	t.Helper()
	for _, i := range Value(net.Interfaces()) {
		if i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			t.Fatal(`LiteLLM must not reach a network: run "make test-models"`)
		}
	}
	program, s := installed(t, "pypi/bin/litellm"), newServer(t)
	s.write("config.yaml", []byte(config))
	var env []string
	for _, download := range []string{"ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES"} {
		env = append(env, "LITELLM_LOCAL_"+download+"=True")
	}
	s.start(s.command(env, program, "--config", "config.yaml", "--host", "127.0.0.1", "--port", s.port(), "--telemetry", "False"), "/health/liveliness")
	return s.url()
}

// Python starts a server's script with the packages in requirements.txt, and returns its URL, which has no path.
// The script gets its port, and then args.
func Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	program, s := PythonProgram(t), newServer(t)
	s.start(s.command(nil, program, append([]string{Value(filepath.Abs(script)), s.port()}, args...)...), "/")
	return s.url()
}

// PythonProgram returns the path of a Python that has the packages in requirements.txt.
func PythonProgram(t testing.TB) string {
	t.Helper()
	return installed(t, "pypi/bin/python")
}

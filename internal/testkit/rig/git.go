package rig

import (
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"testing"
)

// Git runs git in dir, and returns its output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return Output(t, exec.CommandContext(t.Context(), "git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...))
}

// Commit commits all that dir holds, in a new repository if need be, and returns the commit's id.
func Commit(t testing.TB, dir string) string {
	t.Helper()
	Git(t, dir, "init")
	Git(t, dir, "add", ".")
	Git(t, dir, "commit", "-m", "Change")
	return Git(t, dir, "rev-parse", "HEAD")
}

// GitBackend serves the repository in dir at the path /.git.
func GitBackend(t testing.TB, dir string) http.Handler {
	return &cgi.Handler{
		Path: Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard,
	}
}

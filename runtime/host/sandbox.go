package host

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// Where logins are kept: below the home folder, and in a pod.
const (
	homeLogins = ".aws .azure .config/gcloud .config/git .docker .git-credentials .gnupg .netrc .ssh"
	podLogins  = "/run/secrets /var/run/secrets /run/kagent /creds"
)

// keyVariable matches the names of variables that may hold the path of a key, such as AWS_WEB_IDENTITY_TOKEN_FILE.
var keyVariable = textx.Regexp(`CREDENTIAL|TOKEN|SECRET|KEY|^(AWS|AZURE|DOCKER|CLOUDSDK)_.*(CONFIG|CERTIFICATE)`)

// confines reports whether commands run in a sandbox. An actor has one user, and a sandbox of its own.
func (h *Host) confines() bool {
	return h.opts.Mode != Local && h.process.Mode != kagent.Actor && !h.opts.NoSandbox
}

// newSandbox returns what confines the shell and stdio servers, or nil.
func (h *Host) newSandbox() *sandbox.Sandbox {
	o := &h.opts
	if h.listener != nil && !o.Serving.needsToken() { // against the commands of other replicas on this machine
		reservation := sandbox.Reserve(h.port())
		h.onClose(func() { reservation.Close() })
	}
	if !h.confines() {
		return nil
	}
	box := o.Sandbox
	box.Closed = slices.Clone(box.Closed)
	// These take the caller's word for who the user is.
	if !o.Serving.needsToken() {
		box.Closed = append(box.Closed, h.port())
	}
	if controller := h.process.Controller; controller != nil {
		box.Closed = append(box.Closed, sandbox.Port(controller.URL))
	}
	hidden := append(loginPaths(), o.IdentityDir, o.Location, o.DataDir, o.CacheDir, o.Compile.SecretsDir)
	hidden = slices.AppendSeq(hidden, maps.Values(o.Compile.Skills))
	if o.Mode == Kagent {
		hidden = append(hidden, revision.ConfigDir(o.Env, o.ConfigDir))
	}
	box.Hidden = func() []string {
		paths := append(manifest.PrivateFiles(o.Manifests), hidden...)
		if tokens := o.Serving.TokensFile; tokens != "" {
			paths = append(paths, tokens, realPath(tokens))
		}
		if o.Sandbox.Hidden != nil {
			paths = append(paths, o.Sandbox.Hidden()...)
		}
		return paths
	}
	box.ReadOnly = slices.Concat(box.ReadOnly, o.Manifests)
	box.Owned = func() []string {
		paths := h.serversFiles()
		if o.Sandbox.Owned != nil {
			paths = append(paths, o.Sandbox.Owned()...)
		}
		return paths
	}
	return &box
}

// checkDataDir refuses a data folder whose files, which users' commands and tools write, would be loaded as manifests.
func (h *Host) checkDataDir(context.Context) error {
	if !h.confines() {
		return nil
	}
	for _, folder := range h.opts.Manifests {
		rest, err := filepath.Rel(realPath(folder), realPath(h.opts.DataDir))
		// No manifest is read below a name that starts with a dot, and a path outside starts with two.
		if err == nil && (rest == "." || !strings.Contains("/"+filepath.ToSlash(rest), "/.")) {
			return fmt.Errorf("%s is inside %s, so files that agents write would be loaded as manifests: set --store or BRIDLE_DATA_DIR to a folder outside it", h.opts.DataDir, folder)
		}
	}
	return nil
}

// realPath returns a path as absolute, and without links as far as it exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // it fails only with no working folder
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

func (h *Host) port() uint16 { return uint16(h.listener.Addr().(*net.TCPAddr).Port) }

// serversFiles returns what the stdio servers of all agents are pointed at, such as a KUBECONFIG.
func (h *Host) serversFiles() (paths []string) {
	for _, rev := range h.Agents() {
		config := rev.Config
		if resolved, err := rev.Resolve(rev.Env(h.opts.Env)); err == nil {
			config = resolved.Config
		}
		for agent := range config.All() {
			for _, server := range agent.StdioTools {
				paths = append(paths, toolbridge.DataFiles(server)...)
			}
		}
	}
	return paths
}

func loginPaths() []string {
	paths := strings.Fields(podLogins)
	if home, err := os.UserHomeDir(); err == nil {
		for login := range strings.FieldsSeq(homeLogins) {
			paths = append(paths, filepath.Join(home, login))
		}
	}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); keyVariable().MatchString(name) && value != "." && value != "/" {
			paths = append(paths, value)
		}
	}
	return paths
}

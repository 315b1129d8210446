package kagent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	// workspaceKey is the member of the config that names a repository.
	workspaceKey = "workspace"
	// These are below /data. kagent's runtime uses the same, so that a Session can move between the two.
	workspaceFolder = "workspace"
	receiptFile     = ".kagent-workspace/complete.json"
	// checkoutBudget leaves room in the four minutes that kagent gives such an agent to become ready.
	checkoutBudget = 3 * time.Minute
)

// A receipt says that the workspace has been checked out. It is never checked out again, whatever becomes of it.
type receipt struct {
	Version int    `json:"version"`
	Input   string `json:"input"` // the digest of the source
	Commit  string `json:"commit"`
}

// prepareWorkspace checks out the config's repository, unless this data has had a workspace before.
func prepareWorkspace(ctx context.Context, data string, config []byte, env revision.Env, logger *slog.Logger) error {
	source, err := readGitSource(config)
	if err != nil {
		return err
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(source)
	if err != nil {
		return err
	}
	wanted := receipt{Version: 1, Input: fmt.Sprintf("%x", sha256.Sum256(encoded))}
	dir, file := filepath.Join(data, workspaceFolder), filepath.Join(data, filepath.FromSlash(receiptFile))
	text, noReceipt := os.ReadFile(file)
	if found := (receipt{}); json.Unmarshal(text, &found) == nil && found.Input == wanted.Input {
		return nil
	}
	if files, _ := os.ReadDir(dir); noReceipt == nil || len(files) > 0 {
		logger.Warn("the Session keeps its files, which are not from this revision's repository and ref", "folder", dir)
		return nil
	}
	staging := filepath.Join(filepath.Dir(file), "staging")
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	logger.Info("checking out the workspace", "url", source.GetUrl(), "ref", source.GetRef())
	wanted.Commit, err = checkOut(ctx, staging, source, env)
	if err != nil {
		return err
	}
	_ = os.Remove(dir) // it is empty or absent, or else the rename fails
	if err := os.Rename(staging, dir); err != nil {
		return err
	}
	text, err = json.Marshal(wanted)
	if err != nil {
		return err
	}
	return writeFile(file, text)
}

func readGitSource(config []byte) (*controllerpb.GitWorkspace, error) {
	var whole struct{ Workspace *controllerpb.GitWorkspace }
	if err := json.Unmarshal(config, &whole); err != nil {
		return nil, err
	}
	source := whole.Workspace
	u, err := url.Parse(source.GetUrl())
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(source.GetUrl(), "?#") {
		return nil, errors.New("url must be https, without credentials, a query or a fragment")
	}
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]*$`).MatchString(source.GetRef()) {
		return nil, fmt.Errorf("ref %.100q is no branch, tag or commit", source.GetRef())
	}
	return source, nil
}

// checkOut fills dir with one commit, on a detached HEAD, and returns the commit's id.
func checkOut(ctx context.Context, dir string, source *controllerpb.GitWorkspace, env revision.Env) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkoutBudget, fmt.Errorf("the checkout took longer than %v", checkoutBudget))
	defer cancel()
	git := gitIn(ctx, dir, env, source.GetAuthorization())
	// The length of an id tells the repository's hash function, which init must be told.
	id := strings.ToLower(source.GetRef())
	if !isHex(id, 40) && !isHex(id, 64) {
		listing, err := git("ls-remote", "--", source.GetUrl(), source.GetRef())
		if err != nil {
			return "", err
		}
		if listing == "" {
			return "", fmt.Errorf("%s has no branch or tag %q", source.GetUrl(), source.GetRef())
		}
		id, _, _ = strings.Cut(listing, "\t")
	}
	format := "sha1"
	if len(id) == 64 {
		format = "sha256"
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--template=", "--object-format=" + format},
		{"remote", "add", "--", "origin", source.GetUrl()},
		{"fetch", "--quiet", "--depth=1", "--no-auto-gc", "--", "origin", source.GetRef()},
		{"checkout", "--quiet", "--detach", "FETCH_HEAD"},
	} {
		if _, err := git(args...); err != nil {
			return "", err
		}
	}
	return git("rev-parse", "HEAD")
}

// gitVariables is what git needs in order to run, and to reach and trust the egress gateway.
const gitVariables = "PATH TMPDIR SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO GIT_SSL_CAPATH HTTPS_PROXY https_proxy NO_PROXY no_proxy"

// gitIn returns a function that runs git in dir, without the machine's settings or logins, and returns its output.
func gitIn(ctx context.Context, dir string, env revision.Env, authorize bool) func(args ...string) (string, error) {
	environ := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https"}
	for name := range strings.FieldsSeq(gitVariables) {
		if value := env.Get(name); value != "" {
			environ = append(environ, name+"="+value)
		}
	}
	settings := []string{"-c", "http.followRedirects=false"}
	if authorize {
		settings = append(settings, "-c", "http.extraHeader=Authorization: kagent-credential-injected") // the egress gateway replaces it
	}
	return func(args ...string) (string, error) {
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
		cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, environ, &stderr, time.Second
		output, err := cmd.Output()
		if err != nil {
			err = cmp.Or(context.Cause(ctx), fmt.Errorf("git %s: %w: %.500q", args[0], err, strings.TrimSpace(stderr.String())))
		}
		return strings.TrimSpace(string(output)), err
	}
}

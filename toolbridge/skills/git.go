package skills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/internal/builtin"
	"github.com/bridle/bridle/toolbridge/internal/child"
)

// gitVariables lets git log in as it does for the person who runs it.
const gitVariables = child.Proxies + " SSH_AUTH_SOCK GIT_SSH_COMMAND GIT_ASKPASS GIT_CONFIG_GLOBAL XDG_CONFIG_HOME"

// A repository is one commit of a git repository. The git program fetches it, and checks each object against its id.
type repository struct {
	revision.GitSource
	login revision.Login
	env   revision.Env
}

func (r *repository) String() string { return r.shownURL() + "@" + cmp.Or(r.Commit, r.Ref, "HEAD") }

func (r *repository) shownURL() string {
	if strings.Contains(r.URL, "://") {
		return httpx.RedactURL(r.URL)
	}
	return r.URL // user@host:path, which has no place for a password
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}

func (r *repository) pin(ctx context.Context) (string, error) {
	wanted := cmp.Or(r.Commit, r.Ref, "HEAD")
	if isObjectID(wanted) {
		return strings.ToLower(wanted), nil
	}
	if r.Commit != "" {
		return "", errors.New("the commit must be given in full: 40 or 64 hexadecimal digits")
	}
	var listing bytes.Buffer
	if err := r.gitRemote(ctx, &listing, "ls-remote", "--", r.URL, wanted); err != nil {
		return "", err
	}
	for line := range strings.Lines(listing.String()) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if isObjectID(id) && (ref == wanted || ref == "refs/heads/"+wanted || ref == "refs/tags/"+wanted) {
			return id, nil
		}
	}
	return "", fmt.Errorf("there is no branch or tag %q", wanted)
}

func (r *repository) fetch(ctx context.Context, pin string, into *tree) error {
	dir, format := filepath.Join(into.scratch, "git"), "sha1"
	if len(pin) == 64 {
		format = "sha256"
	}
	if err := r.git(ctx, nil, "init", "--quiet", "--bare", "--template=", "--object-format="+format, "--", dir); err != nil {
		return err
	}
	// The files are to be the commit's own bytes, whatever its attributes or the user's settings say.
	attributes := []byte("* -export-ignore -export-subst -text -ident -filter -working-tree-encoding\n")
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "info"), 0o700), os.WriteFile(filepath.Join(dir, "info", "attributes"), attributes, 0o600)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go limitSize(ctx, cancel, filepath.Join(dir, "objects", "pack"))
	err := r.gitRemote(ctx, nil, "--git-dir="+dir, "-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", r.URL, pin)
	if err != nil {
		return err
	}
	archive, writer := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		writer.CloseWithError(r.git(ctx, writer, "--git-dir="+dir, "archive", "--format=tar", pin+"^{commit}"))
	}()
	err = into.untar(archive, false)
	archive.Close()
	<-ended
	return err
}

// limitSize stops a download that outgrows the limit, which git itself cannot.
func limitSize(ctx context.Context, stop context.CancelCauseFunc, dir string) {
	for retry.Sleep(ctx, 100*time.Millisecond) == nil {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Size() > maxArchiveBytes {
				stop(errTooLarge)
			}
		}
	}
}

func (r *repository) git(ctx context.Context, stdout io.Writer, args ...string) error {
	return r.run(ctx, r.command(ctx, "git", args...), stdout)
}

func (r *repository) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := child.Command(ctx, program, args...)
	cmd.Env = append(child.Env(r.env, strings.Fields(gitVariables)...), "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:file")
	cmd.WaitDelay = time.Minute // Unpacking the end of an archive can outlast git.
	return cmd
}

func (r *repository) run(ctx context.Context, cmd *exec.Cmd, stdout io.Writer) error {
	var stderr builtin.Output
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	if err := cmd.Run(); err != nil {
		message := loginRedactor(tokenUser, r.login.Token).Text(strings.ReplaceAll(stderr.String(), r.URL, r.shownURL()))
		message = textx.Cut(strings.Join(strings.Fields(message), " "), 500)
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %s", cmd.Args[0], cmp.Or(message, err.Error())))
	}
	return nil
}

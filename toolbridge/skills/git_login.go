package skills

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The shell tool runs as git's user, so a login is kept out of files, argument lists and environments.
const (
	tokenUser = "x-access-token"
	// tokenHelper is a credential helper for git. printf is built into the shell.
	tokenHelper = `!f() { [ "$1" = get ] && ` + readToken + ` && printf 'username=` + tokenUser + `\npassword=%s\n' "$token"; }; f`
	// sshCommand notes no new host in the user's file. A changed host key is refused.
	sshCommand = `ssh -o IdentityAgent=SSH_AUTH_SOCK -o IdentityFile=none -o IdentitiesOnly=no -o ForwardAgent=no -o BatchMode=yes ` +
		`-o StrictHostKeyChecking="$BRIDLE_SSH_CHECK" -o "UserKnownHostsFile=\"$BRIDLE_SSH_DIR/hosts\" \"$BRIDLE_SSH_HOME/.ssh/known_hosts\""`
	// agentScript runs an SSH agent until its input ends, which it does even if this process is killed.
	agentScript = `ssh-agent -D -a "$BRIDLE_SSH_DIR/agent" 2>&1 & read -r _; kill $!; wait; rm -rf "$BRIDLE_SSH_DIR"`
)

// gitRemote runs a git command that contacts the server, with the source's login if it has one.
func (r *repository) gitRemote(ctx context.Context, stdout io.Writer, args ...string) error {
	git := r.command(ctx, "git")
	if address, err := url.Parse(r.URL); err == nil && address.Host != "" && r.login.Token != "" {
		// A helper for one host, unlike a header, does not follow a redirect. The empty one drops the user's
		// own helpers, which would save the token.
		git.Args = append(git.Args, "-c", "credential.helper=", "-c", "credential."+address.Scheme+"://"+address.Host+".helper="+tokenHelper)
		stop, err := offerToken(git, r.login.Token)
		if err != nil {
			return err
		}
		defer stop()
	}
	if r.login.SSHKey != "" {
		stop, err := r.offerKey(ctx, git)
		if err != nil {
			return fmt.Errorf("the SSH key cannot be used: %w", err)
		}
		defer stop()
	}
	git.Args = append(git.Args, args...)
	err := r.run(ctx, git, stdout)
	if err != nil && strings.Contains(err.Error(), "Host key verification failed") {
		return fmt.Errorf("%w; list the host in ~/.ssh/known_hosts or /etc/ssh/ssh_known_hosts, or give a commit id as the ref", err)
	}
	return err
}

// offerKey gives git an SSH agent of its own that holds the key.
func (r *repository) offerKey(ctx context.Context, git *exec.Cmd) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "bridle-ssh-")
	if err != nil {
		return nil, err
	}
	// Whoever answers can serve anything for a branch, but only the one tree for a commit.
	check := "yes"
	if isObjectID(cmp.Or(r.Commit, r.Ref)) {
		check = "accept-new"
	}
	git.Env = append(git.Env, "BRIDLE_SSH_CHECK="+check, "BRIDLE_SSH_HOME="+cmp.Or(r.env.Get("HOME"), "~"))
	git.Env = append(git.Env, "GIT_SSH_COMMAND="+sshCommand, "BRIDLE_SSH_DIR="+dir, "SSH_AUTH_SOCK="+filepath.Join(dir, "agent"))
	agent, add := r.command(context.WithoutCancel(ctx), "sh", "-c", agentScript), r.command(ctx, "ssh-add", "-q", "-")
	agent.Env, add.Env = git.Env, git.Env
	add.Stdin = strings.NewReader(strings.TrimPrefix(strings.ReplaceAll(r.login.SSHKey, "\r", ""), "\uFEFF") + "\n")
	stop, err = startUntilOutput(agent)
	if err != nil {
		_ = os.Remove(dir) // It is empty.
		return nil, err
	}
	if err := r.run(ctx, add, nil); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// startUntilOutput starts a command that prints when it is ready, and ends with its input.
func startUntilOutput(cmd *exec.Cmd) (stop func(), err error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_, _ = output.Read(make([]byte, 1)) // If it has failed, so will its first use.
	return func() {
		input.Close()
		_ = cmd.Wait()
	}, nil
}

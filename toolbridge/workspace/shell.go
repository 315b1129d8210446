package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/internal/builtin"
	"github.com/bridle/bridle/toolbridge/internal/child"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

const (
	defaultShellSeconds = 60
	maxShellSeconds     = 600
)

type shellCall struct {
	Command     string  `json:"command"`
	Description string  `json:"description,omitempty" jsonschema:"What the command does, in a few words."`
	Seconds     float64 `json:"timeout_seconds,omitempty" jsonschema:"The default is 60, and the most is 600."`
}

// homeFolder is a confined command's HOME and TMPDIR, inside the workspace.
const homeFolder = ".home"

// checkShell returns why the agent cannot have a shell, if it cannot.
func (s *source) checkShell() error {
	if s.opts.Sandbox == nil {
		if s.agent.BuiltinTools.Offline {
			return errors.New("the agent allows its commands no network, and they are not confined here")
		}
		return nil
	}
	if err := sandbox.Available(); err != nil {
		return fmt.Errorf("other users' files and the server's keys would be open to it: %w", err)
	}
	return nil
}

// policy returns what a command gets in the sandbox.
func (s *source) policy(dir string, skills map[string]string) *sandbox.Policy {
	policy := &sandbox.Policy{
		Home: filepath.Join(dir, homeFolder), Write: []string{dir}, Read: slices.Collect(maps.Values(skills)),
		MayRead: []string{s.agent.BuiltinTools.BashVenvPath}, Network: sandbox.HTTPS,
	}
	if s.agent.BuiltinTools.Offline {
		policy.Network = sandbox.Offline
	}
	return policy
}

func (s *source) bashTool() *toolbridge.Tool {
	tool := toolbridge.Func("bash",
		"Run a bash command in the workspace, where each skill's files are below skills/<name>/. "+
			"Every call starts a new shell without input, and what it leaves running is stopped.",
		s.runShell,
		// Whole seconds are asked for, and a fraction is taken too.
		toolbridge.EditSchema(func(schema *jsonschema.Schema) { schema.Properties["timeout_seconds"].Type = "integer" }))
	tool.NeedsApproval = !s.opts.Unattended
	return tool
}

func (s *source) runShell(ctx context.Context, turn *toolbridge.Turn, call shellCall) (string, error) {
	if strings.TrimSpace(call.Command) == "" {
		return "", errors.New("command is required")
	}
	if call.Seconds < 0 || call.Seconds > maxShellSeconds {
		return "", fmt.Errorf("timeout_seconds must be between 1 and %d", maxShellSeconds)
	}
	dir, err := s.create(turn)
	if err != nil {
		return "", err
	}
	skills := s.skills(ctx)
	if err := errors.Join(s.linkSkills(turn, dir, skills), conceal()); err != nil {
		return "", err
	}
	s.linkSharedSkills(skills)
	timeout := time.Duration(cmp.Or(call.Seconds, defaultShellSeconds) * float64(time.Second))
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it timed out after %v", timeout))
	defer cancel()

	var out builtin.Output
	cmd := child.Command(ctx, "bash", "-c", call.Command)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, s.environ(), &out, &out
	if err := s.opts.Sandbox.Start(cmd, s.policy(dir, skills)); err != nil {
		return "", err
	}
	err = cmd.Wait()
	child.KillGroup(cmd.Process.Pid)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return cmp.Or(out.String(), "The command succeeded and printed nothing."), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("the command was stopped: %w\n%s", context.Cause(ctx), &out)
	}
	return "", fmt.Errorf("the command failed: %w\n%s", err, &out)
}

func (s *source) environ() []string {
	environ := child.Env(s.opts.Env, s.opts.PassEnv...)
	venv := s.agent.BuiltinTools.BashVenvPath
	if venv == "" {
		return environ
	}
	path := filepath.Join(venv, "bin")
	if s.opts.Env != nil {
		if rest, ok := s.opts.Env("PATH"); ok {
			path += string(os.PathListSeparator) + rest
		}
	}
	return append(environ, "VIRTUAL_ENV="+venv, "PATH="+path) // The last value of a name wins.
}

// linkSkills makes skills/<name> lead to each skill, for the shell. The file tools do without the links.
func (s *source) linkSkills(turn *toolbridge.Turn, dir string, skills map[string]string) error {
	defer s.lock(turn)()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, folder := range skills {
		link := filepath.Join(skillsFolder, name)
		if target, err := root.Readlink(link); err == nil && target == folder {
			continue
		}
		if s.shadows(dir, filepath.ToSlash(link), skills) {
			continue
		}
		if err := errors.Join(root.MkdirAll(skillsFolder, 0o700), root.RemoveAll(link), root.Symlink(folder, link)); err != nil {
			return err
		}
	}
	return nil
}

// linkSharedSkills links each skill in Options.SharedSkills too. It replaces nothing but links, and does without
// where it cannot write, since the skills are in the workspace anyway.
func (s *source) linkSharedSkills(skills map[string]string) {
	if s.opts.SharedSkills == "" {
		return
	}
	for name, folder := range skills {
		link := filepath.Join(s.opts.SharedSkills, name)
		if target, err := os.Readlink(link); err == nil && target != folder {
			_ = os.Remove(link)
		}
		_ = os.Symlink(folder, link)
	}
}

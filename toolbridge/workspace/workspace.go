// Package workspace gives an agent a folder for each session, with kagent's file and shell tools:
// read_file, write_file, edit_file, list_files, grep_file and bash.
//
// The file tools cannot leave the session's folder, except to read the agent's skills. The shell is no sandbox:
// it can do whatever the process's user can, which is why each command needs approval unless that is turned off.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// Options configures Workspaces. The zero value gives agents that have skills the file tools and a shell
// that needs approval.
type Options struct {
	// Skills returns the folder of each of an agent's skills, by name. Nil shows the tools no skills.
	Skills func(context.Context, *revision.Agent) map[string]string
	// SharedSkills is a folder, such as kagent's /skills, in which the shell finds each skill too, if the folder
	// exists. It suits a process with one agent. Empty means none.
	SharedSkills string
	// Dir is one folder for all sessions, such as kagent's /data/workspace. It suits a process with one session,
	// whose files are moved there from its own folder. Empty gives each session its own.
	Dir string
	// Alias is another absolute path by which the file tools know Dir.
	Alias string
	// Always offers the tools to agents without skills too.
	Always bool
	// OnlyWithSkills withholds them from an agent without skills whose config asks for them.
	OnlyWithSkills bool
	// FileSearch adds list_files and grep_file, unless an agent's config turns them off.
	FileSearch bool
	// Unattended runs shell commands without approval.
	Unattended bool
	// Env is the runtime's environment, of which the shell gets only a fixed list of harmless variables.
	Env revision.Env
	// PassEnv names further variables for the shell.
	PassEnv []string
}

// Workspaces is the folders of all sessions. It holds no file open between calls.
type Workspaces struct {
	root string
	opts Options
	// writing keeps parallel calls of one session from losing each other's edits.
	writing [16]sync.Mutex
}

// New returns the workspaces below root, each in a folder named after its session's key. It does no I/O.
func New(root string, opts *Options) *Workspaces {
	return &Workspaces{root: root, opts: *cmp.Or(opts, &Options{})}
}

// Source returns an agent's tools, or nil if it gets none. It fits toolbridge.Options.Sources.
func (w *Workspaces) Source(agent *revision.Agent) toolbridge.Source {
	asks := agent.BuiltinTools.Workspace && !w.opts.OnlyWithSkills
	if !w.opts.Always && !asks && !hasSkills(agent) {
		return nil
	}
	s := &source{Workspaces: w, agent: agent}
	s.tools = []*toolbridge.Tool{s.readTool(), s.writeTool(), s.editTool()}
	if (w.opts.FileSearch || asks) && !agent.BuiltinTools.DisableFileSearch {
		s.tools = append(s.tools, s.listTool(), s.grepTool())
	}
	if !agent.BuiltinTools.DisableBash {
		s.tools = append(s.tools, s.bashTool())
	}
	return s
}

// Remove deletes a session's workspace.
func (w *Workspaces) Remove(sessionKey string) error {
	dir, err := w.dir(sessionKey)
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (w *Workspaces) dir(sessionKey string) (string, error) {
	if sessionKey == "" || strings.Trim(sessionKey, "0123456789abcdef") != "" {
		return "", fmt.Errorf("the session key %q is not hexadecimal", sessionKey)
	}
	return filepath.Abs(filepath.Join(w.root, sessionKey))
}

// lock waits until no other call of the session is writing.
func (w *Workspaces) lock(turn *toolbridge.Turn) (unlock func()) {
	lock := &w.writing[crc32.ChecksumIEEE([]byte(turn.SessionKey))%uint32(len(w.writing))]
	lock.Lock()
	return lock.Unlock
}

func hasSkills(agent *revision.Agent) bool {
	plugins := cmp.Or(agent.Plugins, &revision.Plugins{})
	count := len(plugins.Skills)
	for _, plugin := range plugins.Plugins {
		count += len(plugin.Skills)
	}
	return count > 0 || agent.SkillsDir != ""
}

type source struct {
	*Workspaces
	agent *revision.Agent
	tools []*toolbridge.Tool
}

func (s *source) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: s.tools}
}

// create makes the session's workspace if need be. It looks every time, as a restore can replace the disk.
func (s *source) create(turn *toolbridge.Turn) (string, error) {
	dir, err := s.dir(turn.SessionKey)
	if err != nil {
		return "", err
	}
	if s.opts.Dir != "" {
		dir, err = s.moveIn(turn, dir)
		if err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, errors.Join(os.MkdirAll(filepath.Join(dir, "uploads"), 0o700), os.MkdirAll(filepath.Join(dir, "outputs"), 0o700))
}

// earlierFolder takes a session's own files if Options.Dir already exists.
const earlierFolder = "earlier-workspace"

// moveIn moves a session's own folder, if it has one, to Options.Dir, which it returns. A link stays behind,
// since scripts and the conversation may name the old path.
func (s *source) moveIn(turn *toolbridge.Turn, own string) (string, error) {
	dir, err := filepath.Abs(s.opts.Dir)
	if err != nil || !isFolder(own) {
		return dir, err
	}
	defer s.lock(turn)()
	if !isFolder(own) { // a parallel call has moved it
		return dir, nil
	}
	target := dir
	if isFolder(dir) {
		target = filepath.Join(dir, earlierFolder)
	}
	if err := os.Rename(own, target); err != nil {
		return "", err
	}
	return dir, os.Symlink(target, own)
}

// isFolder reports whether path is a folder, and no link to one.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func (s *source) skills(ctx context.Context) map[string]string {
	if s.opts.Skills == nil {
		return nil
	}
	return s.opts.Skills(ctx, s.agent)
}

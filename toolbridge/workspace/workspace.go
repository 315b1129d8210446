// Package workspace gives an agent a folder for each session, with kagent's file and shell tools:
// read_file, write_file, edit_file, list_files, grep_file and bash.
//
// The file tools cannot leave the session's folder, except to read the agent's skills. Nor can the shell, with
// Options.Sandbox. Without that it can do whatever the process's user can.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/sandbox"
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
	// OneSession says that the process has one session, whose folder stays its own even if its log is rebuilt. Dir implies it.
	OneSession bool
	// Store tells this process's sessions from those of other stores whose workspaces have the same root.
	Store string
	// Checkpoints is where changed files are saved before a call returns, for any process of that store to restore.
	// Nil leaves them on this disk, as OneSession does.
	Checkpoints snapshot.Store
	// Sandbox confines each command to its workspace and skills. Where the kernel cannot, there is no shell.
	// Nil confines nothing, which suits a process with one user; an agent that is to be offline then has no shell.
	Sandbox *sandbox.Sandbox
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
	// folderMu is held while a folder is given an owner or moved, which a call that is writing may have to do.
	folderMu sync.Mutex
	mirrors  *mirrors
	stored   storedKeys
}

// New returns the workspaces below root, one for each life of a session. It does no I/O.
func New(root string, opts *Options) *Workspaces {
	return &Workspaces{root: root, opts: *cmp.Or(opts, &Options{}), mirrors: newMirrors()}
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
		if err := s.checkShell(); err != nil {
			s.warnings = []string{"the bash tool is off: " + err.Error()}
		} else {
			s.tools = append(s.tools, s.bashTool())
		}
	}
	for _, tool := range s.tools {
		s.checkpointed(tool)
	}
	return s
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
	agent    *revision.Agent
	tools    []*toolbridge.Tool
	warnings []string
}

func (s *source) Provides() []toolbridge.Feature {
	return []toolbridge.Feature{toolbridge.FeatureWorkspace}
}

func (s *source) Offer(ctx context.Context, turn *toolbridge.Turn) toolbridge.Offer {
	notes, warnings := s.upload(ctx, turn)
	return toolbridge.Offer{Tools: s.tools, Notes: notes, Warnings: append(warnings, s.warnings...)}
}

// create makes the session's workspace if need be. It looks every time, as a restore can replace the disk.
func (s *source) create(turn *toolbridge.Turn) (string, error) {
	dir, err := s.ownDir(turn)
	if err != nil {
		return "", err
	}
	if s.opts.Dir != "" {
		dir, err = s.moveIn(dir)
		if err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, errors.Join(os.MkdirAll(filepath.Join(dir, uploadsFolder), 0o700), os.MkdirAll(filepath.Join(dir, "outputs"), 0o700))
}

// earlierFolder takes a session's own files if Options.Dir already exists.
const earlierFolder = "earlier-workspace"

// moveIn moves a session's own folder, if it has one, to Options.Dir, which it returns.
func (s *source) moveIn(own string) (string, error) {
	dir, err := filepath.Abs(s.opts.Dir)
	if err != nil || !isFolder(own) {
		return dir, err
	}
	s.folderMu.Lock()
	defer s.folderMu.Unlock()
	if !isFolder(own) { // a parallel call has moved it
		return dir, nil
	}
	target := dir
	if isFolder(dir) {
		target = filepath.Join(dir, earlierFolder)
	}
	return dir, move(own, target)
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

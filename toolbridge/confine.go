package toolbridge

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

const confinedHint = "It runs in Bridle's sandbox: BRIDLE_SANDBOX_READ, _WRITE and _PORTS grant what it lacks."

func (b *Bridge) startServer(cmd *exec.Cmd, s revision.StdioServer, fromPlugin bool) error {
	if b.opts.Sandbox == nil {
		return cmd.Start()
	}
	return b.opts.Sandbox.Start(cmd, b.serverPolicy(cmd, s, fromPlugin))
}

// serverPolicy returns what a stdio server gets in the sandbox. It may add to cmd's variables.
func (b *Bridge) serverPolicy(cmd *exec.Cmd, s revision.StdioServer, fromPlugin bool) *sandbox.Policy {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Command, s.Args, s.Dir, s.Env))
	home := filepath.Join(b.opts.ServersDir, fmt.Sprintf("%.8x", id))
	policy := &sandbox.Policy{Home: home, Write: []string{home}, Network: sandbox.AnyPort, Grace: cmd.WaitDelay / 2, Hint: confinedHint}
	if fromPlugin { // Its arguments are a stranger's, so they grant nothing.
		policy.Read, policy.Write = []string{s.Env["PLUGIN_ROOT"]}, []string{home, s.Env["PLUGIN_DATA"]}
		return policy
	}
	dir, _ := filepath.Abs(s.Dir) // without it, relative paths grant nothing
	files := projectFiles{policy: policy, imports: home + ".imports"}
	files.workDir, _ = filepath.EvalSymlinks(dir)
	if b.opts.Env != nil {
		files.userHome = b.opts.Env.Get("HOME")
	}
	var programs []string
	for _, path := range sandbox.Named(s.Dir, append([]string{s.Command}, s.Args...)) {
		if isFolder(path) {
			policy.MayWrite = append(policy.MayWrite, path)
			policy.Hidden = append(policy.Hidden, keyFiles(path, path == files.workDir)...)
			continue
		}
		policy.Own = append(policy.Own, path)
		programs = append(programs, path)
	}
	policy.Own = append(policy.Own, sandbox.Named(s.Dir, pathsInEnv(s))...)
	files.addCode(files.workDir)
	// A command on the PATH can be a link to a package's script.
	onPath := slices.DeleteFunc(sandbox.Named(s.Dir, []string{cmd.Path}), func(path string) bool { return !isSource(path) })
	for _, program := range slices.Concat(programs, onPath) {
		files.addProjectOf(program)
	}
	policy.Hidden = slices.DeleteFunc(policy.Hidden, func(path string) bool { return slices.Contains(policy.Own, path) })
	importsHere := slices.Contains(s.Args, "-m") || slices.ContainsFunc(programs, func(path string) bool { return filepath.Dir(path) == files.workDir })
	if importsHere && files.linkImports() {
		cmd.Env = append(cmd.Env, "PYTHONPATH="+strings.Trim(s.Env["PYTHONPATH"]+":"+files.imports, ":"))
	}
	return policy
}

// DataFiles returns the paths in a stdio server's arguments and variables that may be its secret, which no program is.
func DataFiles(s revision.StdioServer) []string {
	return slices.DeleteFunc(sandbox.Named(s.Dir, slices.Concat(s.Args, pathsInEnv(s))), isProgram)
}

// pathsInEnv leaves out a value that only happens to be the name of a folder.
func pathsInEnv(s revision.StdioServer) []string {
	return slices.DeleteFunc(slices.Collect(maps.Values(s.Env)), func(value string) bool {
		return !filepath.IsAbs(value) && isFolder(filepath.Join(s.Dir, value))
	})
}

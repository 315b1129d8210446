package toolbridge

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/toolbridge/sandbox"
)

var (
	sourceExtensions = strings.Fields(".py .js .mjs .cjs .ts .mts .sh .rb .pl .php .jar")
	// projectMarkers show the top of a project.
	projectMarkers = strings.Fields("package.json pyproject.toml")
	// dependencies are folders of other people's code, which hold no key of the user's.
	dependencies = strings.Fields("node_modules .venv venv __pycache__")
	// buildFiles are what else a project needs in order to run.
	buildFiles = strings.Fields("src dist build lib tsconfig.json uv.lock .python-version")
)

// projectFiles finds the code that a confined stdio server needs, and adds it to the policy.
type projectFiles struct {
	policy *sandbox.Policy
	// workDir also holds the operator's files, such as logs, keys and other stores, so only its code is granted.
	workDir, userHome string
	// imports is a folder for links to modules, which Python cannot find in workDir since it may not list it.
	imports string
	modules []string
}

// addProjectOf grants the project of a script: the nearest folder with a marker, or else the script's own.
func (p *projectFiles) addProjectOf(script string) {
	if !isProgram(script) || filepath.Base(filepath.Dir(script)) == "bin" && !isSource(script) { // the sandbox knows installed programs
		return
	}
	folder, root := filepath.Dir(script), ""
	for dir := folder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		p.policy.MayRead = append(p.policy.MayRead, filepath.Join(dir, "node_modules"))
		marked := slices.ContainsFunc(projectMarkers, func(name string) bool { return exists(filepath.Join(dir, name)) })
		if root == "" && marked {
			root = dir
		}
	}
	for _, dir := range slices.Compact([]string{folder, cmp.Or(root, folder)}) {
		if holds(dir, p.workDir) {
			p.addCode(dir)
		} else {
			p.addWhole(dir)
		}
	}
}

func (p *projectFiles) addWhole(dir string) {
	if !p.holdsTooMuch(dir) {
		p.policy.MayRead = append(p.policy.MayRead, dir)
		p.policy.Hidden = append(p.policy.Hidden, keyFiles(dir, true)...)
	}
}

// addCode grants a folder's source files, Python packages, dependencies and build files.
func (p *projectFiles) addCode(dir string) {
	if p.holdsTooMuch(dir) {
		return
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed is not granted
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		isModule := filepath.Ext(name) == ".py" || exists(filepath.Join(path, "__init__.py"))
		if isModule {
			p.modules = append(p.modules, path)
		}
		// A link may be the work of a server that can write here.
		wanted := isModule || isSource(name) && !mayHoldKey(name, true) || slices.Contains(slices.Concat(projectMarkers, dependencies, buildFiles), name)
		if wanted && entry.Type()&fs.ModeSymlink == 0 {
			p.addWhole(path)
		}
	}
}

// linkImports fills the imports folder, and reports whether there is anything in it.
func (p *projectFiles) linkImports() bool {
	if len(p.modules) == 0 || os.MkdirAll(p.imports, 0o700) != nil {
		return false
	}
	for _, module := range p.modules {
		_ = os.Symlink(module, filepath.Join(p.imports, filepath.Base(module))) // an earlier start has made it
	}
	p.policy.Read = append(p.policy.Read, p.imports)
	return true
}

// holdsTooMuch reports whether a folder is more than a project's: the user's home or one above it, or one such as /etc or /tmp.
func (p *projectFiles) holdsTooMuch(dir string) bool {
	return holds(dir, p.userHome) || slices.Contains([]string{"/", "/etc", "/home", "/mnt", "/run", "/tmp", "/var"}, dir)
}

// keyFiles returns the entries at every depth of a folder where a project keeps its keys.
func keyFiles(dir string, allDotFiles bool) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // What we cannot list, the server cannot either.
		}
		secret := path != dir && mayHoldKey(entry.Name(), allDotFiles)
		if secret && entry.Type()&fs.ModeSymlink == 0 {
			paths = append(paths, path)
		}
		if entry.IsDir() && (secret || slices.Contains(dependencies, entry.Name())) {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

func mayHoldKey(name string, allDotFiles bool) bool {
	if slices.Contains([]string{".venv", ".python-version", ".gitignore", ".gitkeep"}, name) {
		return false
	}
	return allDotFiles && strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".env") || strings.HasPrefix(name, ".env")
}

func isSource(path string) bool { return slices.Contains(sourceExtensions, filepath.Ext(path)) }

// isProgram goes by the first bytes, since a key on a mounted volume can have any mode.
func isProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 2)
	_, _ = file.Read(start) // an empty file is no program
	return isSource(path) || string(start) == "#!" || string(start) == "\x7fE"
}

func holds(dir, path string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

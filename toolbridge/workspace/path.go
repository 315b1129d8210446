package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/toolbridge"
)

// skillsFolder is where a workspace shows the agent's skills. kagent also has them at "/skills".
const skillsFolder = "skills"

// A rootedPath is a path that the model gave, inside the one folder that it may not leave.
type rootedPath struct {
	root *os.Root
	name string // slash-separated, inside root
	// mount is where root appears in the workspace: empty for the workspace itself, else "skills/<name>".
	mount string
}

// shown returns how the model would spell a name inside the path's root.
func (p *rootedPath) shown(name string) string { return path.Join(p.mount, name) }

// relative returns the clean form of a path, relative to the workspace in dir. One that begins with /skills stays absolute.
func (s *source) relative(turn *toolbridge.Turn, dir, given string) (string, error) {
	own, err := s.keyDir(turn.SessionKey)
	if err != nil {
		return "", err
	}
	name := filepath.Clean(strings.TrimSpace(given))
	if moved, err := os.Readlink(own); err == nil {
		name = rebase(name, own, moved)
	}
	if s.opts.Alias != "" {
		name = rebase(name, s.opts.Alias, dir)
	}
	name = filepath.ToSlash(rebase(name, dir, "."))
	if !filepath.IsLocal(name) && !strings.HasPrefix(name+"/", "/"+skillsFolder+"/") {
		return "", fmt.Errorf("%s is outside the workspace; use a path relative to it", given)
	}
	return name, nil
}

// rebase moves a name that is inside one folder to another.
func rebase(name, from, to string) string {
	if inside, err := filepath.Rel(from, name); err == nil && filepath.IsLocal(inside) {
		return filepath.Join(to, inside)
	}
	return name
}

// shadows reports whether a relative name below skills/ is the workspace's own. Options.Dir can be a checkout
// with a folder of that name, whose files come before the agent's skills. Those are always at /skills.
func (s *source) shadows(dir, name string, skills map[string]string) bool {
	if s.opts.Dir == "" || path.IsAbs(name) {
		return false
	}
	if name == skillsFolder {
		return len(skills) == 0 || isFolder(filepath.Join(dir, name))
	}
	skill, _, _ := strings.Cut(strings.TrimPrefix(name, skillsFolder+"/"), "/")
	info, err := os.Lstat(filepath.Join(dir, skillsFolder, skill))
	return skills[skill] == "" || err == nil && info.Mode()&fs.ModeSymlink == 0
}

var errAllSkills = errors.New(skillsFolder + " is a folder that holds one read-only folder for each skill")

// locate returns where a name leads, not yet opened, and the folder that is its root.
func (s *source) locate(ctx context.Context, dir, name string) (*rootedPath, string, error) {
	rest, inSkills := strings.CutPrefix(strings.TrimPrefix(name, "/")+"/", skillsFolder+"/")
	if !inSkills {
		return &rootedPath{name: name}, dir, nil
	}
	skills := s.skills(ctx)
	skill, inside, _ := strings.Cut(rest, "/")
	switch {
	case s.shadows(dir, name, skills):
		return &rootedPath{name: name}, dir, nil
	case rest == "":
		return nil, "", errAllSkills
	case skills[skill] == "":
		return nil, "", fmt.Errorf("there is no skill %q%s", skill, textx.Hint(skill, slices.Collect(maps.Keys(skills))))
	}
	return &rootedPath{name: path.Clean(inside), mount: path.Join(skillsFolder, skill)}, skills[skill], nil
}

// withPath runs use on a path that the model gave. For the skills folder itself it returns errAllSkills.
func (s *source) withPath(ctx context.Context, turn *toolbridge.Turn, given string, use func(*rootedPath) error) error {
	dir, err := s.create(turn)
	if err != nil {
		return err
	}
	name, err := s.relative(turn, dir, given)
	if err != nil {
		return err
	}
	p, dir, err := s.locate(ctx, dir, name)
	if err != nil {
		return err
	}
	p.root, err = os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer p.root.Close()
	return use(p)
}

// replace gives the file new content. A failure or a crash leaves the old content whole.
func (p *rootedPath) replace(content string) error {
	name, mode, err := p.target()
	if err != nil {
		return err
	}
	dir, _ := path.Split(name)
	if err := p.root.MkdirAll(dir+".", 0o755); err != nil {
		return err
	}
	temporary := dir + ".bridle-" + rand.Text()
	file, err := p.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	err = errors.Join(err, file.Sync(), file.Close())
	if err == nil {
		err = p.root.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(err, p.root.Remove(temporary))
	}
	return nil
}

// target follows links to the file that a write should change, and returns the mode to give it.
func (p *rootedPath) target() (string, fs.FileMode, error) {
	mode := fs.FileMode(0o644)
	// Stat refuses a loop of links, and a link that leaves the root.
	switch info, err := p.root.Stat(p.name); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", 0, err
	case !info.Mode().IsRegular():
		return "", 0, fmt.Errorf("%s is not a regular file", p.name)
	default:
		mode = info.Mode().Perm()
	}
	name := p.name
	for range 8 { // as many links as os.Root follows
		link, err := p.root.Readlink(name)
		if err != nil {
			break
		}
		dir, _ := path.Split(name)
		name = dir + filepath.ToSlash(link) // not cleaned, since dir may itself pass through a link
	}
	return name, mode, nil
}

package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/internal/builtin"
)

const grepTimeout = 30 * time.Second

// A listing collects lines up to the output limit.
type listing struct {
	text strings.Builder
	full bool
}

func (l *listing) add(format string, args ...any) {
	l.full = l.text.Len() >= builtin.MaxOutput
	if !l.full {
		fmt.Fprintf(&l.text, format+"\n", args...)
	}
}

func (l *listing) result(ifEmpty string) string {
	if l.full {
		l.text.WriteString("[There is more, which is not shown.]")
	}
	return cmp.Or(strings.ToValidUTF8(strings.TrimSuffix(l.text.String(), "\n"), "\uFFFD"), ifEmpty)
}

func (s *source) skillNames(ctx context.Context) []string {
	return slices.Sorted(maps.Keys(s.skills(ctx)))
}

func (s *source) listTool() *toolbridge.Tool {
	type arguments struct {
		Path string `json:"path,omitempty" jsonschema:"A path relative to the workspace. The default is the workspace itself."`
	}
	return toolbridge.Func("list_files",
		"List a folder of the workspace or of skills/. A folder's name ends in /, and a file's is followed by its size in bytes.",
		func(ctx context.Context, turn *toolbridge.Turn, a arguments) (string, error) {
			var out listing
			err := s.withPath(ctx, turn, a.Path, func(p *rootedPath) error {
				if p.shown(p.name) == "." && len(s.skills(ctx)) > 0 {
					out.add("%s/", skillsFolder)
				}
				return list(p, &out)
			})
			if errors.Is(err, errAllSkills) {
				err = nil
				for _, name := range s.skillNames(ctx) {
					out.add("%s/", name)
				}
			}
			return out.result("The folder is empty."), err
		})
}

func list(p *rootedPath, out *listing) error {
	// ReadDir would wait for ever on a named pipe.
	if info, err := p.root.Stat(p.name); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", p.shown(p.name))
	}
	entries, err := fs.ReadDir(p.root.FS(), p.name)
	for _, entry := range entries {
		name := path.Join(p.name, entry.Name())
		if out.full || p.shown(name) == skillsFolder {
			continue
		}
		switch info, err := p.root.Stat(name); {
		case err != nil:
			out.add("%s\t(cannot be read)", entry.Name())
		case info.IsDir():
			out.add("%s/", entry.Name())
		default:
			out.add("%s\t%d", entry.Name(), info.Size())
		}
	}
	return err
}

func (s *source) grepTool() *toolbridge.Tool {
	type arguments struct {
		Pattern    string `json:"pattern"`
		Path       string `json:"path,omitempty" jsonschema:"A path relative to the workspace. The default is the workspace itself."`
		Recursive  bool   `json:"recursive,omitempty" jsonschema:"Also search the folders inside a folder."`
		IgnoreCase bool   `json:"ignore_case,omitempty"`
	}
	return toolbridge.Func("grep_file",
		"Find the lines that match a regular expression (RE2 syntax) in the workspace or in skills/. Each comes as PATH:NUMBER:TEXT.",
		func(ctx context.Context, turn *toolbridge.Turn, a arguments) (string, error) {
			if a.Pattern == "" {
				return "", errors.New("pattern is required")
			}
			if a.IgnoreCase {
				a.Pattern = "(?i)" + a.Pattern
			}
			pattern, err := regexp.Compile(a.Pattern)
			if err != nil {
				return "", err
			}
			ctx, cancel := context.WithTimeoutCause(ctx, grepTimeout, fmt.Errorf("the search took over %v; give a narrower path", grepTimeout))
			defer cancel()
			g := &grep{pattern: pattern, recursive: a.Recursive}
			search := func(p *rootedPath) error { return g.walk(ctx, p) }
			err = s.withPath(ctx, turn, a.Path, search)
			if errors.Is(err, errAllSkills) {
				err = nil
				for _, name := range s.skillNames(ctx) {
					err = errors.Join(err, s.withPath(ctx, turn, path.Join("/", skillsFolder, name), search))
				}
			}
			return g.out.result("No line matches."), err
		})
}

type grep struct {
	pattern   *regexp.Regexp
	recursive bool
	out       listing
}

// walk searches a file or folder. Inside a folder it passes over links and binary files, as grep -r does.
func (g *grep) walk(ctx context.Context, p *rootedPath) error {
	return fs.WalkDir(p.root.FS(), p.name, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case g.out.full:
			return fs.SkipAll
		case entry.IsDir() && name != p.name && !g.recursive:
			return fs.SkipDir
		case entry.Type().IsRegular(), name == p.name && !entry.IsDir():
			err = g.file(ctx, p, name)
		}
		if err == nil || name == p.name || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if !errors.Is(err, builtin.ErrBinary) {
			g.out.add("[Not searched: %v]", err)
		}
		return nil
	})
}

func (g *grep) file(ctx context.Context, p *rootedPath, name string) error {
	text, err := builtin.ReadText(p.root, name, maxFileBytes)
	number := 0
	for line := range strings.Lines(text) {
		number++
		if g.out.full || ctx.Err() != nil {
			break
		}
		if g.pattern.MatchString(strings.TrimSuffix(line, "\n")) {
			g.out.add("%s:%d:%s", p.shown(name), number, shorten(line))
		}
	}
	return err
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/internal/builtin"
)

const (
	maxFileBytes = 32 << 20
	maxLineRunes = 2000
)

func (s *source) readTool() *toolbridge.Tool {
	type arguments struct {
		Path   string `json:"file_path" jsonschema:"A path relative to the workspace."`
		Offset int    `json:"offset,omitempty" jsonschema:"The first line to read, counted from 1."`
		Limit  int    `json:"limit,omitempty" jsonschema:"The most lines to read."`
	}
	return toolbridge.Func("read_file",
		"Read a text file in the workspace, or a skill's file below skills/<name>/. Each line comes as NUMBER|TEXT.",
		func(ctx context.Context, turn *toolbridge.Turn, a arguments) (string, error) {
			var text string
			err := s.withPath(ctx, turn, a.Path, func(p *rootedPath) (err error) {
				text, err = builtin.ReadText(p.root, p.name, maxFileBytes)
				return err
			})
			return numberLines(text, a.Offset, a.Limit), err
		}, toolbridge.AllowMissing())
}

func numberLines(text string, first, limit int) string {
	var out strings.Builder
	number, shown := 0, 0
	for line := range strings.Lines(text) {
		number++
		if number < first {
			continue
		}
		if limit > 0 && shown == limit {
			break
		}
		if out.Len() >= builtin.MaxOutput {
			fmt.Fprintf(&out, "[The file goes on: read from offset %d.]", number)
			break
		}
		fmt.Fprintf(&out, "%6d|%s\n", number, shorten(line))
		shown++
	}
	switch {
	case number == 0:
		return "The file is empty."
	case shown == 0:
		return fmt.Sprintf("The file ends at line %d.", number)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func shorten(line string) string {
	line = strings.TrimSuffix(line, "\n")
	runes := 0
	for i := range line {
		runes++
		if runes > maxLineRunes {
			return line[:i] + "..."
		}
	}
	return line
}

func (s *source) writeTool() *toolbridge.Tool {
	type arguments struct {
		Path    string  `json:"file_path" jsonschema:"A path relative to the workspace."`
		Content *string `json:"content"`
	}
	return toolbridge.Func("write_file",
		"Create or overwrite a file in the workspace, making its folders as needed. Put results for the user in outputs/.",
		func(ctx context.Context, turn *toolbridge.Turn, a arguments) (string, error) {
			if a.Content == nil {
				return "", errors.New("content is required")
			}
			err := s.rewrite(ctx, turn, a.Path, func(*rootedPath) (string, error) { return *a.Content, nil })
			return "Successfully wrote file: " + a.Path, err
		}, toolbridge.AllowMissing())
}

type edit struct {
	Path string  `json:"file_path" jsonschema:"A path relative to the workspace."`
	Old  string  `json:"old_string" jsonschema:"Must occur exactly once, unless replace_all is set."`
	New  *string `json:"new_string"`
	All  bool    `json:"replace_all,omitempty"`
}

func (s *source) editTool() *toolbridge.Tool {
	return toolbridge.Func("edit_file",
		"Replace exact text in a file of the workspace. Leave out the line numbers that read_file adds.",
		func(ctx context.Context, turn *toolbridge.Turn, e edit) (string, error) {
			err := s.rewrite(ctx, turn, e.Path, func(p *rootedPath) (string, error) {
				data, err := builtin.ReadFile(p.root, p.name, maxFileBytes)
				if err != nil {
					return "", err
				}
				return e.apply(string(data))
			})
			return "Successfully edited file: " + e.Path, err
		}, toolbridge.AllowMissing())
}

func (e edit) apply(text string) (string, error) {
	switch {
	case e.Old == "" || e.New == nil:
		return "", errors.New("old_string and new_string are required")
	case e.Old == *e.New:
		return "", errors.New("old_string and new_string must differ")
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is binary or UTF-16, and only UTF-8 can be edited", e.Path)
	}
	old, replacement := e.Old, *e.New
	// read_file shows "\r\n" as "\n", so that is what the model sends.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && crlf == strings.Count(text, "\n") {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = toCRLF.Replace(old), toCRLF.Replace(replacement)
	}
	switch count := strings.Count(text, old); {
	case count == 0:
		return "", fmt.Errorf("old_string does not occur in %s", e.Path)
	case count > 1 && !e.All:
		return "", fmt.Errorf("old_string occurs %d times in %s; include more of the text around it, or set replace_all", count, e.Path)
	case len(text)+count*(len(replacement)-len(old)) > maxFileBytes:
		return "", errTooLarge
	}
	return strings.ReplaceAll(text, old, replacement), nil
}

var errTooLarge = errors.New("the file would be over the limit of 32 MiB")

// rewrite replaces a file of the workspace by what produce returns.
func (s *source) rewrite(ctx context.Context, turn *toolbridge.Turn, given string, produce func(*rootedPath) (string, error)) error {
	defer s.lock(turn)()
	return s.withPath(ctx, turn, given, func(p *rootedPath) error {
		if p.mount != "" {
			return fmt.Errorf("%s is read-only; write a copy elsewhere in the workspace", p.mount)
		}
		content, err := produce(p)
		if err != nil {
			return err
		}
		if len(content) > maxFileBytes {
			return errTooLarge
		}
		return p.replace(content)
	})
}

package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const (
	uploadsFolder = "uploads"
	// maxUploads bounds the files of one message, each of which costs a write to the disk.
	maxUploads = 100
	// A stem and an extension leave room for a number in a name of 255 bytes.
	maxStemBytes, maxExtensionBytes = 200, 32
)

// upload saves the files of the user's message, and tells the model where they are.
func (s *source) upload(ctx context.Context, turn *toolbridge.Turn) (notes, warnings []string) {
	if len(turn.Files) == 0 {
		return nil, nil
	}
	more, err := s.withFiles(ctx, turn, func() { notes, warnings = s.saveAll(ctx, turn) })
	if err != nil {
		problem := "The attached files may be missing: " + err.Error()
		more, warnings = append(more, problem), append(warnings, problem)
	}
	return append(notes, more...), warnings
}

func (s *source) saveAll(ctx context.Context, turn *toolbridge.Turn) (notes, warnings []string) {
	defer s.lock(turn)()
	lines := []string{"The files that the user attached are in the workspace:"}
	for _, file := range turn.Files[:min(len(turn.Files), maxUploads)] {
		var name string
		err := s.withPath(ctx, turn, uploadsFolder, func(folder *rootedPath) (err error) {
			name, err = save(folder, file)
			return err
		})
		if err != nil {
			warnings = append(warnings, "an attached file could not be saved in the workspace: "+err.Error())
			name = "[A file could not be saved.]"
		}
		lines = append(lines, name)
	}
	if len(turn.Files) > maxUploads {
		warnings = append(warnings, fmt.Sprintf("only the first %d attached files are saved in the workspace", maxUploads))
		lines = append(lines, "[The other files were not saved.]")
	}
	return []string{strings.Join(lines, "\n")}, warnings
}

// save never replaces a file. It numbers the name, unless the file that has it is the same, as when a subagent is
// offered its tools in the same turn.
func save(folder *rootedPath, file transcript.Part) (string, error) {
	stem, extension := splitName(file.Name)
	name := stem + extension
	for number := 2; ; number++ {
		p := &rootedPath{root: folder.root, name: path.Join(folder.name, name)}
		info, err := p.root.Lstat(p.name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return p.name, p.replace(string(file.Bytes))
		case err != nil:
			return "", err
		case info.Mode().IsRegular() && info.Size() == int64(len(file.Bytes)):
			if held, err := p.root.ReadFile(p.name); err == nil && bytes.Equal(held, file.Bytes) {
				return p.name, nil
			}
		}
		name = fmt.Sprintf("%s-%d%s", stem, number, extension)
	}
}

// splitName returns a client's name for a file without its folders and control characters.
func splitName(given string) (stem, extension string) {
	name := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		}
		return r
	}, given[strings.LastIndexAny(given, `/\`)+1:])
	name = strings.TrimRight(strings.TrimSpace(name), ".")
	extension = path.Ext(name)
	stem = cmp.Or(strings.TrimSuffix(name, extension), "attachment")
	return textx.Cut(stem, maxStemBytes), textx.Cut(extension, maxExtensionBytes)
}

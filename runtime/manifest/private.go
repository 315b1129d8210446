package manifest

import (
	"os"
	"slices"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
)

// mayBePrivate goes by the text, so that it also finds a file that does not parse.
var mayBePrivate = textx.Regexp(`kagent\.dev/|kind"?\s*:\s*["']?(Secret|ConfigMap)\b`)

// PrivateFiles returns the files at paths that may hold an agent's config or a Secret.
func PrivateFiles(paths []string) (private []string) {
	for _, path := range paths {
		files, err := listFiles([]string{path})
		if err != nil {
			private = append(private, path)
		}
		for _, f := range files {
			if f.named || f.info.Size() > yamlfile.MaxFileBytes {
				private = append(private, f.path)
				continue
			}
			text, err := os.ReadFile(f.path)
			if err != nil || mayBePrivate().Match(text) || slices.Contains(text, 0) { // UTF-16 has zeros
				private = append(private, f.path)
			}
		}
	}
	return private
}

package textx

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile] for a package's variable. It compiles on first use, and so not in every wake.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

package architecture

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInID   = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksInTheDocsResolve(t *testing.T) {
	checkout := os.DirFS("../../..")
	prose := func(page string) string {
		text, err := fs.ReadFile(checkout, page)
		if err != nil {
			t.Fatal(err)
		}
		return codeBlock.ReplaceAllString(string(text), "")
	}
	pages, _ := fs.Glob(checkout, "docs/*.md") // the pattern is valid
	linked := map[string]bool{}
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(page), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(checkout, target); err != nil || anchor != "" && !hasHeading(prose(target), anchor) {
				t.Errorf("%s links to %s, which is not there", page, match[1])
			}
			linked[target] = linked[target] || page == "README.md"
		}
	}
	for _, page := range append(pages, "LICENSE") {
		if !linked[page] {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

// hasHeading names headings as GitHub does.
func hasHeading(prose, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(prose, -1) {
		if strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(strings.TrimSpace(match[1])), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

package architecture

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestTheDesignShowsTheRealImports(t *testing.T) {
	design := string(rig.Value(os.ReadFile("../../../docs/design.md")))
	shown, args := map[string][]string{}, []string{"list", "-f", `{{.ImportPath}} {{join .Imports " "}}`}
	for _, line := range regexp.MustCompile(`(?m)^(\S+) +→(.*)$`).FindAllStringSubmatch(design, -1) {
		shown[line[1]], args = strings.Fields(line[2]), append(args, module+line[1])
	}
	if shown["runtime"] == nil {
		t.Fatal("docs/design.md has no import graph")
	}
	for line := range strings.Lines(string(rig.Value(exec.Command("go", args...).Output()))) {
		words := strings.Fields(line)
		var imports []string
		for _, path := range words[1:] {
			name, ours := strings.CutPrefix(path, module)
			if _, listed := shown[name]; ours && listed {
				imports = append(imports, name)
			}
		}
		name := strings.TrimPrefix(words[0], module)
		slices.Sort(shown[name])
		rig.Equal(t, "the imports of "+name, strings.Join(imports, " "), strings.Join(shown[name], " "))
	}
}

func TestTheDesignNamesEachFileOnce(t *testing.T) {
	design := string(rig.Value(os.ReadFile("../../../docs/design.md")))
	files := regexp.MustCompile("`([a-z0-9/]+\\.go)`").FindAllStringSubmatch(design, -1)
	if len(files) == 0 {
		t.Fatal("docs/design.md names no file")
	}
	for _, file := range files {
		_, err := os.Stat("../../../" + file[1])
		rig.Must(t, err)
		rig.Equal(t, "mentions of "+file[1], strings.Count(design, file[0]), 1)
	}
}

func TestTheRuntimeLinksNoProvider(t *testing.T) {
	deps := list(t, `{{join .Deps " "}}`)["runtime"]
	rig.Equal(t, "whether the runtime links model", slices.Contains(deps, "model"), true)
	for _, dep := range deps {
		if strings.HasPrefix(dep, "model/") {
			t.Errorf("the runtime links %s", dep)
		}
	}
}

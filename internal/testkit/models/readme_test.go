//go:build models

package models

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// TestReadme runs the README's bridle lines on the tutorial's agent. Only the model's name and the ports differ.
func TestReadme(t *testing.T) {
	page := func(name string) string { return string(rig.Value(os.ReadFile("../../../" + name))) }
	model := newTap(t, rig.TrainedOllama(t, chatModel("smollm2", testdata("tools.tmpl"))))
	agent := regexp.MustCompile("(?s)# agent.yaml\n(.*?)```").FindStringSubmatch(page("docs/tutorial.md"))[1]
	agent = regexp.MustCompile(`(?m)^  model: .*`).ReplaceAllString(agent, "  model: smollm2")
	u := newUser(t, strings.ReplaceAll(agent, "http://localhost:11434", model.url))
	rig.Must(t, os.CopyFS(filepath.Join(u.dir, "examples"), os.DirFS("../../../examples")))
	env := []string{"OLLAMA_API_BASE=" + model.url}

	const question = "What is the capital of France? Answer in one word."
	ran := map[string]bool{}
	for _, line := range regexp.MustCompile(`(?m)^bridle ([^#\n]*)`).FindAllStringSubmatch(page("README.md"), -1) {
		args := strings.Fields(regexp.MustCompile(`ollama/\S+`).ReplaceAllString(line[1], "ollama/smollm2"))
		ran[args[0]] = true
		t.Run(args[0], func(t *testing.T) {
			cmd := rig.Command(t, u.dir, env, args...)
			switch args[0] {
			case "run":
				cmd.Stdin = strings.NewReader(question)
			case "serve", "dev":
				cmd.Args = append(cmd.Args, "--port", "0")
				p := rig.Start(t, cmd)
				url := p.Await(t, `(http://\S+)\s`)
				if args[0] == "dev" {
					rig.Post(t, url+"api/send?agent=kagent/helper&id=chat", []byte(`{"text":"Hello."}`))
					rig.Eventually(t, "the playground's message is answered", func() bool {
						return slices.ContainsFunc(model.all(), func(e exchange) bool { return e.last() == "user: Hello." && e.status == http.StatusOK })
					})
					return
				}
				cmd = rig.Command(t, u.dir, env, "invoke", url, "--task", question)
			default:
				rig.Output(t, cmd)
				return
			}
			answer, asked := rig.Output(t, cmd), model.all()
			last := asked[len(asked)-1]
			rig.Equal(t, "the message", last.last(), "user: "+question)
			rig.Equal(t, "the answer", answer, strings.TrimSpace(last.text()))
		})
	}
	rig.Equal(t, "whether the README has run and serve", ran["run"] && ran["serve"], true)
}

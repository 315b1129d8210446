//go:build unix

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	tutorialModel  = "http://localhost:11434/v1"
	tutorialServer = "http://127.0.0.1:8080"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	shellPrompt = regexp.MustCompile(`(?m)^\$ `)
)

// TestTutorial follows docs/tutorial.md. A yaml block is the file that its first line names, and a console block has
// commands and their output. Only the addresses of the model and the server differ from the page.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	rig.Must(t, err)
	reader := &tutorialReader{dir: t.TempDir(), home: t.TempDir()}
	modelURL := scripted.New(tutorialScript).Serve(t)

	for _, block := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; language {
		case "yaml":
			name, _, _ := strings.Cut(strings.TrimPrefix(text, "# "), "\n")
			text = strings.ReplaceAll(text, tutorialModel, modelURL)
			rig.Must(t, os.WriteFile(filepath.Join(reader.dir, name), []byte(text), 0o600))
		case "console":
			for _, step := range shellPrompt.Split(text, -1)[1:] {
				line, shown, _ := strings.Cut(step, "\n")
				reader.follow(t, line, shown)
			}
		default:
			t.Fatalf("this test cannot follow a block of %q", language)
		}
	}
	if reader.serverURL == "" {
		t.Error("the tutorial served no agent")
	}
}

// tutorialScript takes its answers from the history, so they show that results and earlier turns reached the model.
func tutorialScript(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	if results := request.Results(); len(results) > 0 {
		kernel := regexp.MustCompile(`Linux|Darwin|FreeBSD`).FindString(results[0].Parts[0].Text)
		if kernel == "" {
			return nil, errors.New("the result names no kernel")
		}
		return scripted.Say("The kernel is " + kernel + "."), nil
	}
	if request.Prompt() == "What did I ask you?" {
		return scripted.Say("You asked: " + regexp.MustCompile(`Which.*\?`).FindString(request.Text())), nil
	}
	return scripted.Call("bash", `{"command":"uname -s"}`), nil
}

type tutorialReader struct {
	dir, home string
	serverURL string
}

// follow runs one command line, and compares its output with what the page shows.
func (r *tutorialReader) follow(t *testing.T, line, shown string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-c", "exec "+strings.ReplaceAll(line, tutorialServer, r.serverURL))
	cmd.Dir = r.dir
	cmd.Env = []string{"HOME=" + r.home, "PORT=0", "PATH=" + filepath.Dir(rig.Bridle(t)) + ":" + os.Getenv("PATH")}

	var output string
	if strings.HasPrefix(line, "bridle serve") {
		process := rig.Start(t, cmd)
		r.serverURL = process.Await(t, rig.Serving)
		output = strings.ReplaceAll(process.Log(), r.serverURL, tutorialServer)
	} else {
		printed, err := cmd.CombinedOutput()
		output = string(printed)
		wantCode := 0
		if strings.Contains(shown, "The agent wants to call") {
			wantCode = 3
		}
		if cmd.ProcessState.ExitCode() != wantCode {
			t.Fatalf("%s: %v, want exit code %d\n%s", line, err, wantCode, output)
		}
	}
	t.Logf("$ %s\n%s", line, output)
	pattern := strings.NewReplacer("…\n", ".*", "…", ".*").Replace(regexp.QuoteMeta(shown))
	if !regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(output) {
		t.Errorf("the page shows this for %s:\n%s", line, shown)
	}
}

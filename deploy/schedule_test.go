//go:build unix

package deploy_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
)

func TestEachRunOfTheScheduleStartsOneTurn(t *testing.T) {
	t.Parallel()
	var cronJob struct {
		Spec struct {
			Job struct {
				Spec struct {
					Template struct {
						Spec struct{ Containers []container }
					}
				}
			} `yaml:"jobTemplate"`
		}
	}
	text, err := os.ReadFile("schedule/cronjob.yaml")
	rig.Must(t, errors.Join(err, yaml.Unmarshal(text, &cronJob)))
	model := scripted.Replies(scripted.Say("All is well."), scripted.Say("Still well."))
	serve := exec.Command(rig.Bridle(t), "serve", "--port=0", "-f", "kubernetes/agents.yaml", "--url", "default-model-config="+model.Serve(t))
	serve.Env = []string{"HOME=" + t.TempDir(), "BRIDLE_TOKEN=token", "OPENAI_API_KEY=key"}
	url := rig.Start(t, serve).Await(t, rig.Serving)

	run := func(job string) (task a2a.Task) {
		curl := exec.Command(rig.Program(t, "curl"))
		curl.Env = []string{}
		for _, arg := range cronJob.Spec.Job.Spec.Template.Spec.Containers[0].Args {
			curl.Args = append(curl.Args, strings.NewReplacer("http://bridle", url, "$(JOB)", job, "$(TOKEN)", "token").Replace(arg))
		}
		if !strings.HasPrefix(curl.Args[len(curl.Args)-1], url+"/") {
			t.Fatalf("the CronJob posts elsewhere: %q", curl.Args)
		}
		rig.Must(t, json.Unmarshal([]byte(rig.Output(t, curl)), &task))
		return task
	}
	monday, retried, tuesday := run("report-1"), run("report-1"), run("report-2")
	rig.Equal(t, "a retry's task", retried.ID, monday.ID)
	rig.Equal(t, "the next run shares the session", tuesday.ContextID == monday.ContextID, false)
	rig.Eventually(t, "both runs reach the model", func() bool { return len(model.Requests()) == 2 })
}

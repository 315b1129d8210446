package prompttest

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var update = flag.Bool("update", false, "record examples/diagnosis again, from the scripted model")

func runExample(t *testing.T, name string, options *Options) {
	runFolder(t, filepath.Join("..", "..", "..", "examples", name), options)
}

func runFolder(t *testing.T, folder string, options *Options) {
	suite, err := Load([]string{folder})
	rig.Must(t, err)
	options.Targets = targetOf(t, folder, unless(options.Mode == Replay, "openai/scripted"))
	report, err := Run(t.Context(), suite, options)
	rig.Must(t, err)
	if !report.Passed {
		t.Error(printed(report))
	}
}

func TestDiagnosisScenarios(t *testing.T) {
	options := &Options{Models: func(*revision.Model) (model.Model, error) { return scripted.New(diagnose), nil }}
	if *update {
		options.Mode = RecordModel
	}
	runExample(t, "diagnosis", options)
}

func TestExamplesReplay(t *testing.T) {
	for _, name := range []string{"swarm", "diagnosis"} {
		runExample(t, name, &Options{Mode: Replay})
	}
}

// The folder is examples/swarm as it was released. It is never recorded again.
func TestAReleasedRecordingReplays(t *testing.T) {
	runFolder(t, filepath.Join("testdata", "1bd7569"), &Options{Mode: Replay})
}

// diagnose follows the example's playbook, and grades its one rubric.
func diagnose(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	reply := diagnosisStep(request)
	reply.Model = "scripted"
	return reply, nil
}

func diagnosisStep(request *scripted.Request) *transcript.Reply {
	if request.System == judgePrompt {
		return scripted.Say(fmt.Sprintf(`{"pass": %v, "reason": "The script looks for the words \"Cause: unknown\"."}`, strings.Contains(request.Prompt(), "Cause: unknown")))
	}
	results := request.Results()
	if len(results) == 0 {
		return scripted.Call("read_playbook", `{"alert":"PodNotReady"}`)
	}
	_, namespace, _ := strings.Cut(strings.TrimSuffix(request.Prompt(), "."), "namespace ")
	last := results[0]
	line, _, _ := strings.Cut(transcript.Join(last.Parts), "\n")
	pod, state, _ := strings.Cut(line, " ")
	answer := func(cause, next string) *transcript.Reply {
		return scripted.Say(fmt.Sprintf("Cause: %s\nEvidence: %s\nNext step: %s", cause, line, next))
	}
	switch failed := last.Status != transcript.StatusOK; {
	case failed && strings.Count(request.Text(), line) > 1:
		return answer("unknown, since the pods could not be read.", "Check the agent's access to the namespace.")
	case failed, last.Name == "read_playbook":
		return scripted.Call("list_pods", fmt.Sprintf(`{"namespace":%q}`, namespace))
	case last.Name != "list_pods":
		return answer("the pod cannot start.", "Fix what the evidence names.")
	case state == "Running":
		return answer("none any more.", "Close the alert.")
	}
	tool := map[string]string{"CrashLoopBackOff": "get_pod_logs", "Pending": "get_events"}[state]
	return scripted.Call(tool, fmt.Sprintf(`{"namespace":%q,"pod":%q}`, namespace, pod))
}

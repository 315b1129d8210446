//go:build unix

package deploy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestAPIServerAcceptsTheManifests(t *testing.T) {
	t.Parallel()
	kubectl := rig.Kubernetes(t)
	run := func(args ...string) string {
		t.Helper()
		return rig.Output(t, kubectl(append(args, "--namespace=bridle", "--warnings-as-errors")...))
	}
	field := func(kind, path string) string {
		t.Helper()
		return run("get", kind, "bridle", "--allow-missing-template-keys=false", "-o", "jsonpath={"+path+"}")
	}
	// No controller runs here, so the test makes the Deployment's pod.
	createPod := func(name string, edits ...string) (string, error) {
		cmd := kubectl("create", "--namespace=bridle", "-f", "-")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q,"labels":%s},"spec":%s}`, name,
			field("deployment", ".spec.template.metadata.labels"), strings.NewReplacer(edits...).Replace(field("deployment", ".spec.template.spec"))))
		output, err := cmd.CombinedOutput()
		return string(output), err
	}

	run("apply", "--validate=strict", "-k", "kubernetes")
	if output, err := createPod("replica"); err != nil {
		t.Fatalf("the pod is refused: %s", output)
	}
	if output, _ := createPod("root", `"runAsUser":65532`, `"runAsUser":0`); !strings.Contains(output, `violates PodSecurity "restricted`) {
		t.Errorf("the namespace does not refuse a pod that runs as root: %s", output)
	}
	for kind, path := range map[string]string{
		"service": ".spec.selector", "networkpolicy": ".spec.podSelector.matchLabels", "poddisruptionbudget": ".spec.selector.matchLabels",
	} {
		var labels map[string]string
		rig.Must(t, json.Unmarshal([]byte(field(kind, path)), &labels))
		for name, value := range labels {
			if got := run("get", "pods", "-o", "name", "-l", name+"="+value); got != "pod/replica" {
				t.Errorf("the %s selects %q", kind, got)
			}
		}
	}
	run("get", field("hpa", ".spec.scaleTargetRef.kind"), field("hpa", ".spec.scaleTargetRef.name"))
	run("get", "configmap", field("deployment", "..configMapRef.name"), field("deployment", "..configMap.name"))

	run("apply", "--validate=strict", "--warnings-as-errors", "-f", "schedule") // a pod that the namespace would refuse is a warning
	run("apply", "--validate=strict", "-k", "gvisor")
	if got := field("deployment", ".spec.template.spec.runtimeClassName"); got != "gvisor" {
		t.Errorf("the runtime class is %q", got)
	}
}

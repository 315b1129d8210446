package manifest_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/manifest/diag"
)

func Example() {
	const manifests = `
apiVersion: kagent.dev/v1alpha2
kind: ModelConfig
metadata: {name: local}
spec: {provider: Ollama, model: llama3.2}
---
apiVersion: kagent.dev/v1alpha2
kind: Agent
metadata: {name: helper}
spec:
  type: Declarative
  declarative: {modelConfig: local, systemMessage: Be brief.}
---
apiVersion: kagent.dev/v1alpha2
kind: Agent
metadata: {name: broken}
spec:
  type: Declarative
  declarative: {modelConfig: absent, systemMessage: Be brief.}
`
	set, err := manifest.Load([]string{"-"}, &manifest.Options{Stdin: strings.NewReader(manifests)})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"helper", "broken"} {
		rev, _, err := set.Compile(name)
		if findings, ok := errors.AsType[diag.Findings](err); ok {
			fmt.Println(name, "has a mistake on line", findings[0].Line)
		} else if err == nil {
			fmt.Println(rev.ID(), "runs on", rev.Config.Model.Model)
		}
	}
	// Output:
	// kagent/helper runs on llama3.2
	// broken has a mistake on line 19
}

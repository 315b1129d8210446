package revision_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

func Example() {
	rev, err := revision.New("ops", "helper", &revision.Agent{
		Instruction: "Be brief.",
		Model:       &revision.Model{Type: revision.OpenAI, Model: "gpt-6.2-sol", APIKey: "sk-example-key"},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("stored with its key:", strings.Contains(string(rev.Encode()), "sk-example-key"))

	stored, err := revision.Decode(rev.Encode())
	if err != nil {
		log.Fatal(err)
	}
	resolved, err := stored.Resolve(rev.Env(nil))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored.Digest == rev.Digest, resolved.Config.Model.APIKey)
	// Output:
	// stored with its key: false
	// true sk-example-key
}

func ExampleLoad() {
	loaded, err := revision.Load(revision.MapEnv(map[string]string{
		"KAGENT_CONFIG_JSON": `{
			"runtime": {"name": "helper", "namespace": "ops", "port": 80},
			"agent": {"model": {"model": "gpt-6.2-sol", "openai": {"timeout": "30s"}}}
		}`,
	}), "")
	if err != nil {
		log.Fatal(err)
	}
	model := loaded.Revision.Config.Model
	fmt.Println(loaded.Generation, loaded.Revision.ID(), loaded.Runtime.Port, model.Type, model.Timeout)
	// Output: B ops/helper 80 openai 30
}

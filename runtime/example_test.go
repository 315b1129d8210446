package runtime_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// counter stands in for a provider. providers.New, in model/providers, makes the one that the revision names.
type counter struct{}

func (counter) Generate(_ context.Context, request *model.Request, _ func(model.Delta)) (*transcript.Reply, error) {
	return &transcript.Reply{Text: fmt.Sprintf("I was sent %d messages.", len(request.Messages))}, nil
}

// A second runtime on the same store carries the session on.
func Example() {
	dir, err := os.MkdirTemp("", "bridle")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	rev, err := revision.New("kagent", "helper", &revision.Agent{
		Instruction: "Be brief.",
		Model:       &revision.Model{Type: revision.Ollama, Model: "llama3.2"},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	opts := &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return counter{}, nil }}

	for range 2 {
		rt := runtime.New(snapshot.Dir(dir), opts)
		session := rt.Session(runtime.Ref{Agent: rev.ID(), ID: "my-session"})
		turn, err := runtime.Collect(session.Turn(context.Background(), rev, runtime.Input{Parts: transcript.Text("Hello")}))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(turn.State(), turn.Answer())
		rt.Close()
	}
	// Output:
	// completed I was sent 1 messages.
	// completed I was sent 3 messages.
}

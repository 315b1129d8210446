// Embed runs an agent inside a Go program, with a Go function as its tool. Run it from this folder.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

type order struct {
	ID string `json:"id"`
}

var findOrder = toolbridge.Func("find_order", "Says where an order is.", func(_ context.Context, _ *toolbridge.Turn, o order) (string, error) {
	return "Order " + o.ID + " left the warehouse today.", nil
})

// scripted stands in for a model: it calls the tool, and then repeats the result.
type scripted struct{}

func (scripted) Generate(_ context.Context, request *model.Request, _ func(model.Delta)) (*transcript.Reply, error) {
	if result := request.Messages[len(request.Messages)-1].Result; result != nil {
		return &transcript.Reply{Text: result.Parts[0].Text}, nil
	}
	return &transcript.Reply{Calls: []transcript.Call{{Name: "find_order", Arguments: `{"id": "42"}`}}}, nil
}

func main() {
	ctx := context.Background()
	h, err := host.New(ctx, &host.Options{
		Manifests: []string{"agent.yaml"},
		Store:     snapshot.Memory(),
		Tools:     []*toolbridge.Tool{findOrder},
		Models:    func(*revision.Model) (model.Model, error) { return scripted{}, nil }, // leave out for the manifest's model
	})
	if err != nil {
		log.Fatal(err)
	}
	agent := h.Agent("kagent/shop")
	session := h.Session(runtime.Ref{Agent: agent.ID(), ID: "my-session"})
	turn, err := runtime.Collect(session.Turn(ctx, agent, runtime.Input{Parts: transcript.Text("Where is order 42?")}))
	h.Close()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(turn.Answer())
}

package toolbridge_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func Example() {
	server := testmcp.New(nil, testmcp.Fixed("get_pods", "web-1 Running"))
	if err := server.Start(); err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	bridge := toolbridge.New(nil)
	defer bridge.Close()
	toolbox := bridge.Toolbox(&revision.Agent{HTTPTools: []revision.MCPServer{{
		Name: "k8s", Params: revision.MCPParams{URL: server.URL}, Tools: []string{"get_pods", "get_pod"},
	}}})

	ctx, turn := context.Background(), &toolbridge.Turn{Session: "demo"}
	offer := toolbox.Offer(ctx, turn)
	outcome := offer.Tools[0].Run(ctx, &toolbridge.Call{Turn: turn, ID: "1", Arguments: transcript.JSON(`{}`)})
	fmt.Println(transcript.Join(outcome.Result.Parts))
	fmt.Println(offer.Warnings[0])
	// Output:
	// web-1 Running
	// MCP server k8s has no tool "get_pod" (did you mean "get_pods"?)
}

package a2aserver_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// greeter stands in for a provider, so that the example needs no key.
type greeter struct{}

func (greeter) Generate(context.Context, *model.Request, func(model.Delta)) (*transcript.Reply, error) {
	return &transcript.Reply{Text: "Hello from a scripted model."}, nil
}

func Example() {
	dir, err := os.MkdirTemp("", "sessions")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	rt := runtime.New(snapshot.Dir(dir), &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return greeter{}, nil }})
	defer rt.Close()

	agent, err := revision.New("team", "greeter", &revision.Agent{Model: &revision.Model{Type: revision.OpenAI, Model: "gpt-6.2-sol"}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	server, err := a2aserver.New(rt, a2aserver.Only(agent), nil)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()

	client, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{
		a2a.NewAgentInterface("http://"+listener.Addr().String(), a2a.TransportProtocolJSONRPC),
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.SendMessage(ctx, &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Hi"))})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.(*a2a.Task).Artifacts[0].Parts[0].Text())

	stop()
	if err := <-served; err != nil {
		log.Fatal(err)
	}
	// Output: Hello from a scripted model.
}

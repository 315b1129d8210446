package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/url"
	"os/exec"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A protocol is a way to reach a runtime. From sdkJSONRPC to taskStore, the client is an SDK's, which decodes while the clock runs.
type protocol string

const (
	plainJSONRPC protocol = ""
	sdkJSONRPC   protocol = "JSON-RPC"
	legacyRPC    protocol = "JSON-RPC 0.3"
	rest         protocol = "REST"
	overGRPC     protocol = "gRPC"
	frontDoor    protocol = "MCP front door"
	taskStore    protocol = "kagent 1.x's gateway and TaskStore"
	namedToken   protocol = "JSON-RPC, with one of 1,000 named tokens"
	chatAPI      protocol = "Chat completions"
	hook         protocol = "A hook, until the post is accepted"
)

// connect returns a transport that lasts until ctx ends. The process has not started, so cmd can still be changed.
func (c *contender) connect(ctx context.Context, s setup, p *process, cmd *exec.Cmd) (transport, error) {
	var client a2aclient.Transport
	switch s.protocol {
	case plainJSONRPC:
		return jsonRPC{client: p.client, url: rootURL}, nil
	case frontDoor:
		return newDoor(ctx, p), nil
	case taskStore:
		return c.newGateway(ctx, p, cmd)
	case namedToken:
		return withNamedToken(p, cmd)
	case chatAPI:
		return chatClient{p.client}, nil
	case hook:
		return hookClient{p.client, ctx}, nil
	case sdkJSONRPC:
		client = a2aclient.NewJSONRPCTransport(rootURL, p.client)
	case legacyRPC:
		client = a2av0.NewJSONRPCTransport(a2av0.JSONRPCTransportConfig{URL: rootURL, Client: p.client})
	case rest:
		client = a2aclient.NewRESTTransport(&url.URL{Scheme: "http", Host: address}, p.client)
	case overGRPC:
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return p.dial(ctx, "tcp", address) }))
		if err != nil {
			return nil, err
		}
		client = a2agrpc.NewGRPCTransport(conn)
	}
	context.AfterFunc(ctx, func() { _ = client.Destroy() })
	stream := streamer(func(ctx context.Context, message *a2a.Message) iter.Seq2[a2a.Event, error] {
		return client.SendStreamingMessage(ctx, nil, &a2a.SendMessageRequest{Message: message})
	})
	if s.approves {
		return approver{stream}, nil
	}
	return stream, nil
}

// A streamer is an A2A client.
type streamer func(context.Context, *a2a.Message) iter.Seq2[a2a.Event, error]

func (stream streamer) send(ctx context.Context, session string, s script) (reply, error) {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(s.question()))
	message.ContextID = session
	return stream.collect(ctx, message)
}

func (stream streamer) collect(ctx context.Context, message *a2a.Message) (reply, error) {
	var events []a2a.Event
	for event, err := range stream(ctx, message) {
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return func() ([]a2a.Event, error) { return events, nil }, nil
}

// An approver requires a turn to wait for one approval, and gives it.
type approver struct{ streamer }

func (a approver) send(ctx context.Context, session string, s script) (reply, error) {
	first, err := a.streamer.send(ctx, session, s)
	if err != nil {
		return nil, err
	}
	events, _ := first() // A streamer's events are decoded already.
	task := foldEvents(events)
	if task.Status.State != a2a.TaskStateInputRequired {
		return nil, fmt.Errorf("the task is %s and asked for no approval", task.Status.State)
	}
	requests, err := a2awire.ReadRequests(task.Status.Message)
	if len(requests) != 1 {
		return nil, errors.Join(fmt.Errorf("the task asked for %d approvals, not 1", len(requests)), err)
	}
	message := a2awire.Respond([]transcript.Decision{{ID: requests[0].ID, Approved: true}})
	message.TaskID, message.ContextID = task.ID, task.ContextID
	return a.collect(ctx, message)
}

// A door is a session with the MCP front door, opened on first use.
type door func() (*mcp.ClientSession, error)

func newDoor(ctx context.Context, p *process) door {
	return sync.OnceValues(func() (*mcp.ClientSession, error) {
		client := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "v1"}, nil)
		session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: rootURL + "mcp", HTTPClient: p.client, DisableStandaloneSSE: true}, nil)
		if err == nil {
			context.AfterFunc(ctx, func() { session.Close() })
		}
		return session, err
	})
}

func (d door) send(ctx context.Context, session string, s script) (reply, error) {
	client, err := d()
	if err != nil {
		return nil, err
	}
	arguments := map[string]string{"agent": "bench", "message": s.question(), "context_id": session}
	result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "ask_agent", Arguments: arguments})
	if err != nil {
		return nil, err
	}
	fields, _ := result.StructuredContent.(map[string]any)
	return func() ([]a2a.Event, error) { return outcome(fmt.Sprint(fields["state"]), fmt.Sprint(fields["text"])) }, nil
}

// outcome stands for the task of a turn that was not sent over A2A.
func outcome(state, answer string) ([]a2a.Event, error) {
	if state != string(transcript.Completed) {
		return nil, fmt.Errorf("the turn ended as %s: %.300q", state, answer)
	}
	artifact := &a2a.Artifact{Parts: a2a.ContentParts{a2a.NewTextPart(answer)}}
	return []a2a.Event{&a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateCompleted}, Artifacts: []*a2a.Artifact{artifact}}}, nil
}

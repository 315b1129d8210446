//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// An editor is an MCP client of the front door.
type editor struct {
	*mcp.ClientSession
	t *testing.T
}

type doorReply struct {
	ContextID   string `json:"context_id"`
	State, Text string
}

func connect(t *testing.T, transport mcp.Transport, version string, opts *mcp.ClientOptions) editor {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "editor"}, opts).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	rig.Must(t, err)
	t.Cleanup(func() { session.Close() })
	return editor{session, t}
}

func askParams(agent, message, session string) *mcp.CallToolParams {
	params := &mcp.CallToolParams{Name: "ask_agent", Arguments: map[string]string{"agent": agent, "message": message, "context_id": session}}
	params.SetProgressToken("token")
	return params
}

// ask checks the state and the text of the reply. A refusal has the state "".
func (e editor) ask(agent, message, session, state, text string) (reply doorReply) {
	e.t.Helper()
	result, err := e.CallTool(e.t.Context(), askParams(agent, message, session))
	rig.Must(e.t, err)
	encoded, err := json.Marshal(result.StructuredContent)
	rig.Must(e.t, err)
	rig.Must(e.t, json.Unmarshal(encoded, &reply))
	got := result.Content[0].(*mcp.TextContent).Text
	if reply.State != state || !strings.Contains(got, text) || result.IsError != (state == "" || state == "failed") {
		e.t.Fatalf("%s: %q %q (error: %v), want %q %q", message, reply.State, got, result.IsError, state, text)
	}
	return reply
}

// doors are the ways to the front door.
func doors(t *testing.T, p *peers) map[string]func() mcp.Transport {
	env := []string{"BRIDLE_MODEL_RETRIES=0"}
	url := sync.OnceValue(func() string { return p.serve(t, p.command(t, env, "serve", "-f", "agents", "--port", "0")) })
	return map[string]func() mcp.Transport{
		"stdio": func() mcp.Transport { return &mcp.CommandTransport{Command: p.command(t, env, "mcp", "-f", "agents")} },
		"http":  func() mcp.Transport { return &mcp.StreamableClientTransport{Endpoint: url() + "/mcp"} },
		"remote": func() mcp.Transport {
			return &mcp.CommandTransport{Command: p.command(t, nil, "mcp", "--remote", url())}
		},
	}
}

const olderMCP, newerMCP = "2025-06-18", "2026-07-28"

func eachDoor(t *testing.T, test func(t *testing.T, p *peers, door string, transport mcp.Transport, version string)) {
	t.Parallel()
	for _, door := range []string{"stdio", "http", "remote"} {
		for _, version := range []string{olderMCP, newerMCP} {
			t.Run(door+"/"+version, func(t *testing.T) {
				p := newPeers(t)
				test(t, p, door, doors(t, p)[door](), version)
			})
		}
	}
}

func TestFrontDoor(t *testing.T) {
	eachDoor(t, func(t *testing.T, p *peers, _ string, transport mcp.Transport, version string) {
		e := connect(t, transport, version, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
				_ = p.note("progress", request.Params.Message) // a failure shows as a missing note
			},
		})
		listed, err := e.CallTool(t.Context(), &mcp.CallToolParams{Name: "list_agents"})
		rig.Must(t, err)
		if text := listed.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, "front-desk") || !strings.Contains(text, "Helps out") {
			t.Errorf("list_agents: %s", text)
		}

		session := e.ask("front-desk", "call get_pods {}", "", "completed", "got 3 pods").ContextID
		p.await(t, "progress", "→ get_pods")
		e.ask("kagent/front-desk", "history", session, "completed", "3 pods")
		e.ask("kagent__NS__front_desk", "system", "", "completed", "First prompt")
		e.ask("helpr", "hi", "", "", `did you mean "helper"`)
		e.ask("helper", " ", "", "", "empty")
		e.ask("helper", "outage", "", "failed", "the model is down")

		e.ask("front-desk", `call ask_user {"questions":[{"question":"Who?"},{"question":"Why?"}]}`, session, "waiting", "asks: Who?")
		e.ask("front-desk", "me", session, "waiting", "not delivered")
		e.ask("front-desk", "me\n\nfun", session, "completed", `["fun"]`)

		e.ask("front-desk", `call delete_pod {"n":1}`, session, "waiting", `delete_pod on tools with {"n":1}`)
		waiting := e.ask("front-desk", "yes, approved", session, "waiting", "not delivered")
		if strings.Contains(p.read("calls"), "delete_pod") {
			t.Fatal("text approved a call")
		}
		// The command that the reply names does approve it.
		_, rest, _ := strings.Cut(waiting.Text, "To approve:\n")
		line, _, _ := strings.Cut(rest, "\n")
		bridle := p.command(t, nil)
		approve := exec.Command("sh", "-c", `bridle() { "$0" "$@"; };`+line, bridle.Path)
		approve.Dir, approve.Env = bridle.Dir, bridle.Env
		if output, err := approve.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
		e.ask("front-desk", "history", session, "completed", `deleted {"n":1}`)

		ctx, cancel := context.WithCancel(t.Context())
		var calling sync.WaitGroup
		calling.Go(func() { _, _ = e.CallTool(ctx, askParams("front-desk", "call stall {}", session)) }) // it is canceled
		p.await(t, "calls", "stall")
		cancel()
		calling.Wait()
		e.ask("front-desk", "history", session, "completed", "canceled")
	})
}

func TestFrontDoorAsksThePerson(t *testing.T) {
	eachDoor(t, func(t *testing.T, p *peers, door string, transport mcp.Transport, version string) {
		forms := make(chan *mcp.ElicitResult, 1)
		e := connect(t, transport, version, &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return <-forms, p.note("forms", request.Params.Message)
			},
		})
		if door == "http" && version == olderMCP { // without a session, the server cannot ask the client
			e.ask("front-desk", `call delete_pod {}`, "", "waiting", "To approve")
			return
		}
		forms <- &mcp.ElicitResult{Action: "cancel"}
		session := e.ask("front-desk", `call delete_pod {"n":1}`, "", "waiting", "To approve").ContextID
		forms <- &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": false, "reason": "too risky"}}
		e.ask("front-desk", "go on", session, "completed", "too risky")
		forms <- &mcp.ElicitResult{Action: "decline"}
		e.ask("front-desk", `call delete_pod {"n":2}`, session, "completed", "got")
		forms <- &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}
		e.ask("front-desk", `call delete_pod {"n":3}`, "", "completed", `got deleted {"n":3}`)
		if calls, shown := p.read("calls"), p.read("forms"); calls != "delete_pod {\"n\":3}\n" || !strings.Contains(shown, `delete_pod on tools with {"n":3}`) {
			t.Errorf("calls: %s\nforms: %s", calls, shown)
		}
	})
}

func TestFrontDoorOfOneAgent(t *testing.T) {
	t.Parallel()
	p := newPeers(t)
	url := p.serve(t, p.command(t, nil, "serve", "-f", "agents", "--port", "0"))
	for _, args := range [][]string{{"--remote", url + "/api/a2a/kagent/helper/"}, {"-f", "agents", "--agent", "helper"}} {
		e := connect(t, &mcp.CommandTransport{Command: p.command(t, nil, append([]string{"mcp"}, args...)...)}, "", nil)
		e.ask("helper", "system", "", "completed", "Helper's prompt")
		e.ask("front-desk", "hi", "", "", "there is no agent")
	}
}

func TestFrontDoorClosesOrHandsOverItsTurnsAtSIGTERM(t *testing.T) {
	t.Parallel()
	for door, want := range map[string]string{"stdio": "failed", "http": "interrupted"} {
		t.Run(door, func(t *testing.T) {
			p := newPeers(t)
			cmd := p.command(t, nil, "mcp", "-f", "agents")
			var transport mcp.Transport = &mcp.CommandTransport{Command: cmd}
			if door == "http" {
				cmd = p.command(t, nil, "serve", "-f", "agents", "--port", "0", "--drain-timeout", "1ms")
				transport = &mcp.StreamableClientTransport{Endpoint: p.serve(t, cmd) + "/mcp"}
			}
			e := connect(t, transport, "", nil)
			var calling sync.WaitGroup
			calling.Go(func() { _, _ = e.CallTool(t.Context(), askParams("helper", "stall", "cut")) }) // the server leaves
			p.await(t, "prompts", "stall")
			rig.Must(t, cmd.Process.Signal(syscall.SIGTERM))
			calling.Wait()
			rig.Must(t, eventually(t.Context(), func() error {
				if output, err := p.command(t, nil, "session", "list").Output(); err != nil || !strings.Contains(string(output), want) {
					return errors.Join(err, fmt.Errorf("the list lacks %s:\n%s", want, output))
				}
				return nil
			}))
		})
	}
}

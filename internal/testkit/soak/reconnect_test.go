//go:build linux

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

const cutAnswer = "alpha bravo charlie delta echo"

// A cutReply is a server whose agent calls a tool and then streams cutAnswer.
// The first stream stops for good before "charlie", and the second before "echo" until goOn is closed.
type cutReply struct {
	launch
	front   *balancer
	process *process
	streams atomic.Int64
	goOn    chan struct{}
}

type pausingWriter struct {
	http.ResponseWriter
	before func(chunk []byte)
}

func (w pausingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w pausingWriter) Write(chunk []byte) (int, error) {
	w.before(chunk)
	return w.ResponseWriter.Write(chunk)
}

func newCutReply(t *testing.T) *cutReply {
	c := &cutReply{launch: launch{manifests: t.TempDir(), store: directory(t), env: []string{"BRIDLE_DRAIN_TIMEOUT=1ms"}}, goOn: make(chan struct{})}
	model := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if len(request.Results()) == 0 {
			return scripted.Call("echo", `{"text":"hi"}`), nil
		}
		return scripted.Say(cutAnswer), nil
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		model.ServeHTTP(pausingWriter{w, func(chunk []byte) {
			if bytes.Contains(chunk, []byte("charlie")) && c.streams.Add(1) == 1 {
				<-r.Context().Done()
			} else if bytes.Contains(chunk, []byte("echo")) && c.streams.Load() > 1 {
				select {
				case <-c.goOn:
				case <-r.Context().Done():
				}
			}
		}}, r)
	}))
	t.Cleanup(server.Close)
	tools := testmcp.Serve(t, nil, testmcp.Tool{Name: "echo", Run: func(context.Context, json.RawMessage) (string, error) { return "hi", nil }})
	manifests := fmt.Sprintf(peerManifests, server.URL+"/v1", tools.URL) + plainAgent
	rig.Must(t, os.WriteFile(filepath.Join(c.manifests, "agent.yaml"), []byte(manifests), 0o600))
	c.front = newBalancer(t)
	c.process = c.front.add(c.start(t))
	return c
}

func (c *cutReply) restart(t *testing.T, signal syscall.Signal) {
	c.front.remove(c.process)
	c.process.end(signal)
	c.process = c.front.add(c.start(t))
}

func TestInvokeReconnectsAndPrintsNothingTwice(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			c := newCutReply(t)
			invoke := rig.Start(t, exec.Command(binary(t), "invoke", c.front.url, "--stream", "-t", "Hello"))
			invoke.Await(t, "(bravo)")
			c.restart(t, signal)
			invoke.Await(t, "(delta)") // which only a new stream can bring
			close(c.goOn)
			invoke.Wait()
			rig.Contains(t, invoke.Log(), cutAnswer)
			for _, once := range []string{"alpha", "→ echo", "← echo"} {
				rig.Equal(t, "times that it printed "+once, strings.Count(invoke.Log(), once), 1)
			}
		})
	}
}

func TestRemoteMCPReconnects(t *testing.T) {
	t.Parallel()
	c := newCutReply(t)
	close(c.goOn)
	transport := &mcp.CommandTransport{Command: exec.Command(binary(t), "mcp", "--remote", c.front.url)}
	session := rig.Value(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	var result *mcp.CallToolResult
	var err error
	asked := inBackground(t, func() {
		result, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask_agent", Arguments: map[string]string{"agent": "agent", "message": "Hello"}})
	})
	rig.Eventually(t, "the reply is cut", func() bool { return c.streams.Load() == 1 })
	c.restart(t, syscall.SIGTERM)
	<-asked
	rig.Must(t, err)
	rig.Equal(t, "the answer", result.Content[0].(*mcp.TextContent).Text, cutAnswer)
}

// The client applies the updates of both streams to one task, and does not even replace it with the second's snapshot.
func TestArtifactUpdatesAcrossARestartAddUpToTheAnswer(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"subscribe", "send again"} {
		t.Run(way, func(t *testing.T) {
			c := newCutReply(t)
			client, request := dial(t, c.front.url), &a2a.SendMessageRequest{Message: message("s", "Hello")}
			text := func(task *a2a.Task) (all string) {
				for _, artifact := range task.Artifacts {
					all += a2awire.Text(artifact.Parts)
				}
				return all
			}
			restart := sync.OnceFunc(func() { c.restart(t, syscall.SIGKILL) })
			task, _ := follow(client.SendStreamingMessage(t.Context(), request), func(task *a2a.Task) { // the stream breaks
				if strings.Contains(text(task), "bravo") {
					restart()
				}
			})
			events := client.subscribe(t.Context(), task.ID)
			if way == "send again" {
				events = client.SendStreamingMessage(t.Context(), request)
			}
			goOn := sync.OnceFunc(func() { close(c.goOn) })
			for event, err := range events {
				rig.Must(t, err)
				goOn()
				if _, snapshot := event.(*a2a.Task); !snapshot {
					task = rig.Value(a2aevent.ApplyUpdate(task, event))
				}
				if !strings.HasPrefix(cutAnswer, text(task)) {
					t.Fatalf("the client shows %q", text(task))
				}
			}
			wantState(t, task, a2a.TaskStateCompleted)
			rig.Equal(t, "the answer", text(task), cutAnswer)
		})
	}
}

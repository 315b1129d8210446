package toolbridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// childMode turns the test binary into a stdio server.
const childMode = "TOOLBRIDGE_TEST_CHILD"

func runChild(mode string) {
	switch mode {
	case "broken":
		fmt.Fprintln(os.Stderr, "cannot log in with", os.Getenv("OWN_KEY"))
		os.Exit(3)
	case "noisy":
		fmt.Print("Server 1.0 is running\r\n\n{\"level\":\"info\"}\n[db] connected\n")
	}
	_ = testmcp.New(nil,
		testmcp.Echo("echo"), testmcp.Fixed("pid", strconv.Itoa(os.Getpid())), testmcp.Fixed("huge", strings.Repeat("a", 200_000)),
		testmcp.Fixed("env", strings.Join(os.Environ(), "\n")),
		testmcp.Tool{Name: "hang", Run: func(ctx context.Context, _ json.RawMessage) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}},
		testmcp.Tool{Name: "crash", Run: func(context.Context, json.RawMessage) (string, error) {
			os.Exit(4)
			return "", nil
		}},
	).MCP.Run(context.Background(), &mcp.StdioTransport{})
}

func child(mode string) *revision.Agent {
	return &revision.Agent{StdioTools: []revision.StdioServer{{
		Name: "local", Command: os.Args[0],
		Env: map[string]string{childMode: mode, "OWN_KEY": "own-secret", "GORACE": "atexit_sleep_ms=0"},
	}}}
}

// https://github.com/editor-code-assistant/eca/issues/298
func TestStdioServerThatLogsToStdout(t *testing.T) {
	setUp(t, toolbridge.Options{}, child("noisy")).want("echo", "{\n\"id\": 9007199254740993\n}", ok, "9007199254740993")
}

func TestStdioServerGetsNoCredentials(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "runtime-secret")
	t.Setenv("HTTPS_PROXY", "http://user:runtime-secret@127.0.0.1:0")
	t.Setenv("TZ", "UTC")
	for _, env := range []revision.Env{nil, os.LookupEnv} {
		got := transcript.Join(setUp(t, toolbridge.Options{Env: env}, child("plain")).call("env", "{}").Parts)
		if strings.Contains(got, "runtime-secret") || !strings.Contains(got, "OWN_KEY=own-secret") || strings.Contains(got, "TZ=UTC") != (env != nil) {
			t.Errorf("environment:\n%s", got)
		}
	}
}

func TestStdioServerIsRestarted(t *testing.T) {
	f := setUp(t, toolbridge.Options{MaxResultBytes: 100_000}, child("plain"))
	pid := func() string { return transcript.Join(f.call("pid", "{}").Parts) }
	first := pid()
	if pid() != first {
		t.Error("the child was not reused")
	}
	f.want("crash", "{}", interrupted, "exit status 4")
	f.want("huge", "{}", interrupted, "the limit is 100000 bytes")
	f.want("echo", "{}", ok, "{}")
	if pid() == first {
		t.Error("the child was not replaced")
	}
}

func TestStdioServerTimesOut(t *testing.T) {
	agent := child("plain")
	agent.StdioTools[0].Timeout = 1
	setUp(t, toolbridge.Options{}, agent).want("hang", "{}", interrupted, "no answer in time (1s)")
}

func TestStdioServerThatCannotStart(t *testing.T) {
	missing := &revision.Agent{StdioTools: []revision.StdioServer{{Command: "bridle-no-such-program"}}}
	for agent, want := range map[*revision.Agent]string{missing: "not found", child("broken"): "exit status 3; its last output: cannot log in with [redacted]"} {
		if offer := setUp(t, toolbridge.Options{}, agent).offer(); len(offer.Notes) != 1 || !strings.Contains(offer.Warnings[0], want) {
			t.Errorf("got %+v, want %s", offer, want)
		}
	}
}

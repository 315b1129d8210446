//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// hostile would clear the screen, set the title and rewrite its own line.
const hostile = "a\x1b[2Jb\x1b]0;title\x07c\u009b1md\re"

// peers are a scripted model and a real MCP server. They note what reaches them in files of dir.
type peers struct {
	server          *rig.Process // the latest
	dir, model, mcp string
}

func startPeers(t testing.TB, dir string) *peers {
	p := &peers{dir: dir}
	p.model = scripted.New(p.obey).Serve(t)
	noted := func(name string, run func(ctx context.Context, arguments string) (string, error)) testmcp.Tool {
		return testmcp.Tool{Name: name, Run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			if err := p.note("calls", name+" "+string(arguments)); err != nil {
				return "", err
			}
			return run(ctx, string(arguments))
		}}
	}
	p.mcp = testmcp.Serve(t, nil,
		noted("get_pods", func(context.Context, string) (string, error) { return "3 pods", nil }),
		noted("delete_pod", func(_ context.Context, arguments string) (string, error) { return "deleted " + arguments, nil }),
		noted("tool_0", func(context.Context, string) (string, error) { return "the tiny model's one call", nil }),
		noted("garble", func(context.Context, string) (string, error) { return "", errors.New(hostile) }),
		noted("stall", func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", ctx.Err() }),
	).URL
	return p
}

func (p *peers) note(file, line string) error {
	f, err := os.OpenFile(filepath.Join(p.dir, file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, line)
	return errors.Join(err, f.Close())
}

// obey does what the user's message says, and repeats the results of calls.
func (p *peers) obey(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
	verb, rest, _ := strings.Cut(request.Prompt(), " ")
	if err := p.note("prompts", verb); err != nil {
		return nil, err
	}
	if results := request.Results(); len(results) > 0 && verb != "forever" {
		var texts []string
		for _, result := range results {
			texts = append(texts, transcript.Join(result.Parts))
		}
		return scripted.Say("got " + strings.Join(texts, " and ")), nil
	}
	reply := &transcript.Reply{Usage: transcript.Usage{Input: 10, Output: 2}}
	switch verb {
	case "call", "forever": // call NAME ARGUMENTS && NAME ARGUMENTS
		for call := range strings.SplitSeq(rest, " && ") {
			name, arguments, _ := strings.Cut(call, " ")
			reply.Calls = append(reply.Calls, transcript.Call{Name: name, Arguments: arguments})
		}
	case "say":
		reply.Text = rest
	case "history":
		reply.Text = request.Text()
	case "system":
		reply.Text = request.System
	case "tools":
		reply.Text = strings.Join(request.ToolNames(), " ")
	case "key":
		reply.Text = "key " + strings.ToUpper(request.CallerToken)
	case "garble":
		reply.Text = hostile
	case "measure":
		reply.Text = fmt.Sprint(len(rest), " bytes")
	case "stall":
		<-ctx.Done()
		return nil, ctx.Err()
	case "hold": // until the file is there
		if err := eventually(ctx, func() error { _, err := os.Stat(filepath.Join(p.dir, rest)); return err }); err != nil {
			return nil, err
		}
		reply.Text = "released"
	case "outage": // only the fallback's key gets an answer
		if request.CallerToken != "spare" {
			return nil, &model.ProviderError{Status: http.StatusServiceUnavailable, Message: "the model is down"}
		}
		reply.Text = "the spare answers"
	default:
		reply.Text = "echo " + request.Prompt()
	}
	return reply, nil
}

// writeManifests writes testdata/agents.yaml, with the peers' addresses, to the folder agents.
func (p *peers) writeManifests() error {
	text, err := os.ReadFile(filepath.Join("testdata", "agents.yaml"))
	if err != nil {
		return err
	}
	filled := strings.NewReplacer("$MODEL", p.model, "$MCP", p.mcp).Replace(string(text))
	return errors.Join(os.MkdirAll(filepath.Join(p.dir, "agents"), 0o700),
		os.WriteFile(filepath.Join(p.dir, "agents", "agents.yaml"), []byte(filled), 0o600))
}

// eventually calls check until it succeeds, and returns its last error if that takes far too long.
func eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if err := check(); err == nil || retry.Sleep(ctx, 10*time.Millisecond) != nil {
			return err
		}
	}
}

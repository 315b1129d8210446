package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/testkit/kagenttest"
)

// newGateway makes the process an actor of a double of kagent 1.x's controller. It runs the usual agent.
func (c *contender) newGateway(ctx context.Context, p *process, cmd *exec.Cmd) (transport, error) {
	controller, err := kagenttest.Start(c.scratch, &kagenttest.Options{Released: true})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, controller.Close)
	descriptor, err := c.leaveBundle(controller)
	if err != nil {
		return nil, err
	}
	cmd.Env = slices.DeleteFunc(cmd.Env, func(variable string) bool { return strings.HasPrefix(variable, "KAGENT_") })
	cmd.Env = append(cmd.Env, descriptor, "BRIDLE_IDENTITY_DIR="+controller.IdentityDir, "BRIDLE_DATA_DIR="+c.dataDir())
	session, err := controller.NewSession()
	awaitPort := sync.OnceFunc(func() {
		if conn, err := p.dial(ctx, "tcp", address); err == nil { // If not, the gateway fails too.
			conn.Close()
		}
	})
	return streamer(func(ctx context.Context, message *a2a.Message) iter.Seq2[a2a.Event, error] {
		awaitPort()
		return kagenttest.Gateway{Session: session, Addr: address}.Stream(ctx, message)
	}), err
}

// leaveBundle puts the bundle where a Session inherits it from the golden actor, and returns the variable that names it.
func (c *contender) leaveBundle(controller *kagenttest.Controller) (string, error) {
	config := fmt.Sprintf(`{"runtime":{"name":"bench","namespace":"bench","port":%s},"agent":{"instruction":%q,"stream":true,`+
		`"model":{"model":"instant","openai":{"base_url":%q}},"http_tools":[{"params":{"url":%q}}],"session_db_url":%q}}`,
		port, systemPrompt, c.backend.url, c.backend.url+mcpPath(usualTools), sessionURLPrefix+"/data/sessions.db")
	descriptor, bundle, err := controller.Publish(config, agentCard)
	if err != nil {
		return "", err
	}
	encoded, err := proto.Marshal(bundle)
	if err != nil {
		return "", err
	}
	file := filepath.Join(c.dataDir(), "kagent", "bootstrap", "bundle.pb")
	return descriptor, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, encoded, 0o600), syncPath(file))
}

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/testkit/rig"
)

const (
	host = "127.0.0.1"
	port = "18080" // below the ephemeral range, so that no outgoing connection holds it

	address = host + ":" + port
	rootURL = "http://" + address + "/"

	pollInterval = 100 * time.Microsecond

	agentCard = `{"name":"bench","description":"The benchmark's agent.","version":"v1","capabilities":{"streaming":true},` +
		`"supportedInterfaces":[{"url":"http://` + address + `","protocolBinding":"JSONRPC","protocolVersion":"1.0"}],` +
		`"defaultInputModes":["text"],"defaultOutputModes":["text"],"skills":[]}`
)

// A contender is a binary under test. All contenders share one scratch folder, so that their configs are the same
// to the byte, and one of them runs at a time, because kagent fixes the readiness port.
type contender struct {
	name    string
	binary  string
	env     []string // beyond kagent's
	scratch string
	backend *backend

	bucket *bucket

	stored map[setup]*storedSession // each made on first use
}

// A setup is all that a process is started with.
type setup struct {
	agent
	protocol protocol
	inBucket bool  // or else in a directory
	turns    int   // in the session that it continues; with none, every turn has a new session
	unnamed  bool  // the runtime chooses the id of a new session
	past     shape // of those turns
}

func (c *contender) dataDir() string { return filepath.Join(c.scratch, "data") }

// A process is a contender that has been started, though it may not be listening yet.
type process struct {
	transport
	client *http.Client
	*rig.Process
}

// command prepares the contender with kagent's environment.
func (c *contender) command(ctx context.Context, s setup, args ...string) (*exec.Cmd, error) {
	config, err := json.Marshal(s.config(c.backend, c.dataDir()))
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, c.binary, args...)
	cmd.Env = append([]string{
		"KAGENT_CONFIG_JSON=" + string(config), "KAGENT_AGENT_CARD_JSON=" + agentCard,
		"KAGENT_NAME=bench", "KAGENT_NAMESPACE=bench", "PORT=" + port,
		"OPENAI_API_KEY=unused", "OTEL_SDK_DISABLED=true", "HOME=" + c.scratch,
		"BRIDLE_RECENT_STEPS=1000000", // Every contender sends the whole history.
		fmt.Sprint("BRIDLE_MAX_CONCURRENT_TURNS=", slowTurns),
	}, c.env...)
	cmd.Dir = c.scratch
	if s.relays {
		cmd.Env = append(cmd.Env, "BRIDLE_RELAY=true")
	}
	if s.inBucket {
		env, err := c.bucket.env("turns")
		cmd.Env = append(cmd.Env, env...)
		return cmd, err
	}
	return cmd, nil
}

// run starts the contender on a copy of the folder seed ("" for no data), calls use, and then kills the process
// unannounced, as a suspension does.
func (c *contender) run(ctx context.Context, s setup, seed string, use func(*process) error) error {
	if err := resetDir(c.dataDir(), seed); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(c.scratch, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd, err := c.command(ctx, s, "--host", host, "--filepath", filepath.Join(c.scratch, "config"))
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log

	p := &process{}
	connections := &http.Transport{DialContext: p.dial, MaxIdleConnsPerHost: crowdSessions, DisableCompression: true}
	defer connections.CloseIdleConnections()
	p.client = &http.Client{Transport: connections}
	p.transport, err = c.connect(ctx, s, p, cmd)
	if err != nil {
		return err
	}
	p.Process, err = rig.Launch(cmd)
	if err != nil {
		return err
	}
	err = use(p)
	p.Stop()
	if err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\nits log ends:\n%s", err, output[max(0, len(output)-1500):])
	}
	return nil
}

// dial connects as soon as the process listens.
func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			return conn, nil
		}
		select {
		case <-p.Exited:
			return nil, errors.New("the process has exited")
		case <-ctx.Done():
			return nil, err
		default:
			pause(pollInterval)
		}
	}
}

// resetDir makes dir a copy of seed, and syncs it so that a runtime's first commit does not pay for the copy.
// The old content stays until the run ends: ext4 with no journal is slow to create files after many were deleted.
func resetDir(dir, seed string) error {
	if err := os.Rename(dir, dir+"-"+rand.Text()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if seed != "" {
		if err := os.CopyFS(dir, os.DirFS(seed)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
)

// An invocation is one run of a subcommand that prints JSON.
type invocation struct {
	args, env []string
	stdin     string
	inBucket  bool
}

// invoke times a subcommand from its start to its exit, and then decodes what it printed.
func (c *contender) invoke(ctx context.Context, in invocation, output any) (sample, error) {
	cmd, err := c.command(ctx, setup{}, append(in.args, "-o", "json")...)
	if err != nil {
		return sample{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Env, in.env...), strings.NewReader(in.stdin), &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%.1000s%.1000s", cmd, err, &stderr, &stdout)
	}
	got := c.span(setup{inBucket: in.inBucket}, began, time.Now())
	got.cpu = series{milliseconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())}
	return got, json.Unmarshal(stdout.Bytes(), output)
}

// A runCommand is a transport that starts "bridle run" for each turn.
type runCommand struct {
	*contender
	total sample
}

func (r *runCommand) send(ctx context.Context, session string, s script) (reply, error) {
	var output struct {
		State  string `json:"state"`
		Answer string `json:"answer"`
	}
	got, err := r.invoke(ctx, invocation{args: []string{"run", "--store", r.dataDir(), "--session", session}, stdin: s.question()}, &output)
	r.total.add(got)
	return func() ([]a2a.Event, error) { return outcome(output.State, output.Answer) }, err
}

// oneShot times "bridle run" on a session of so many turns.
func oneShot(turns int, size shape) measure {
	return func(ctx context.Context, c *contender) (sample, error) {
		seed, next, err := c.session(ctx, setup{turns: turns})
		if err != nil {
			return sample{}, err
		}
		if err := resetDir(c.dataDir(), seed); err != nil {
			return sample{}, err
		}
		via := &runCommand{contender: c}
		_, err = next().turn(ctx, via, size)
		return via.total, err
	}
}

func wantCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("got %d %s, not %d", got, what, want)
	}
	return nil
}

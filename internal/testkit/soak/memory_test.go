//go:build linux

package soak

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
)

const megabyte = 1_000_000

// memory returns a field of /proc/PID/status in bytes.
func (p *process) memory(field string) (bytes int) {
	p.t.Helper()
	status, err := os.ReadFile(p.proc("status"))
	rig.Must(p.t, err)
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &bytes)
	rig.Must(p.t, err)
	return bytes << 10
}

func (p *process) descriptors() int {
	p.t.Helper()
	open, err := os.ReadDir(p.proc("fd"))
	rig.Must(p.t, err)
	return len(open)
}

// TestLargePayloads judges by peak RSS, which needs no cgroup. Go gets no memory limit to help it, as it would under a cap.
func TestLargePayloads(t *testing.T) {
	t.Parallel()
	const memoryCap = 256 * megabyte
	stores := map[string]func(*testing.T) store{"directory": directory}
	if *full {
		stores["s3"] = bucket
	}
	for storeName, open := range stores {
		for _, protocol := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolGRPC} {
			for name, payload := range map[string]struct{ message, answer string }{
				"message": {filler(9 * megabyte), "has 9000000 bytes"},
				"result":  {"call fetch 5000000", "read_tool_result"},
			} {
				t.Run(fmt.Sprint(storeName, "/", protocol, "/", name), func(t *testing.T) {
					agent := newPuppet(t, open(t), "AUTOMEMLIMIT=off")
					p := agent.start(t)
					c := dialOver(t, protocol, p.url)
					if got := a2awire.Answer(c.say("s", payload.message, a2a.TaskStateCompleted)); !strings.Contains(got, payload.answer) {
						t.Fatalf("want %q in: %.200s", payload.answer, got)
					}
					wantGoesOn(c, "s", "2")
					woken := agent.start(t)
					wantGoesOn(dialOver(t, protocol, woken.url), "s", "3")
					first, second := p.memory("VmHWM"), woken.memory("VmHWM")
					t.Logf("peak RSS %d MB with a follow-up turn, and %d MB for a turn in a new process", first/megabyte, second/megabyte)
					if max(first, second) > memoryCap {
						t.Error("that is past the cap")
					}
				})
			}
		}
	}
}

// A footprint is what a process holds once it has served some sessions.
type footprint struct{ bytes, descriptors, goroutines int }

var goroutineHeader = regexp.MustCompile(`(?m)^goroutine \d+ .*\[`)

// footprintAfter serves sessions of one turn with a tool call, eight at a time. Memory is the mean over the last fifth.
func footprintAfter(t *testing.T, agent *puppet, sessions int) (f footprint) {
	const users, samples = 8, 25
	p := agent.start(t)
	c := dial(t, p.url)
	for sample := range samples {
		var running sync.WaitGroup
		for range users {
			running.Go(func() {
				for range sessions / samples / users {
					events := c.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: message("", "call fetch 2000")})
					if task, err := follow(events, func(*a2a.Task) {}); err != nil || task.Status.State != a2a.TaskStateCompleted {
						t.Errorf("a turn did not complete: %v", err)
					}
				}
			})
		}
		running.Wait()
		if sample >= samples*4/5 {
			f.bytes += p.memory("RssAnon") / (samples / 5)
		}
	}
	c.connections.CloseIdleConnections()
	time.Sleep(200 * time.Millisecond) // only for a tidier count: the margins cover these connections
	f.descriptors = p.descriptors()
	_, dump := p.end(syscall.SIGQUIT)
	f.goroutines = len(goroutineHeader.FindAllString(dump, -1))
	t.Logf("after %5d sessions: RssAnon %.1f MB, %d descriptors, %d goroutines", sessions, float64(f.bytes)/megabyte, f.descriptors, f.goroutines)
	return f
}

func TestNothingIsLeftBehind(t *testing.T) {
	onlyFull(t)
	t.Parallel()
	for name, open := range map[string]func(*testing.T) store{"directory": directory, "s3": bucket} {
		t.Run(name, func(t *testing.T) {
			agent := newPuppet(t, open(t))
			// The cache of sessions is full well before the first count. The margins are for pools of idle connections,
			// and for the collector: a leak of 500 bytes a session would exceed them.
			few, many := footprintAfter(t, agent, 1000), footprintAfter(t, agent, 10_000)
			if few.goroutines == 0 || many.bytes > few.bytes+4*megabyte || many.descriptors > few.descriptors+30 || many.goroutines > few.goroutines+60 {
				t.Error("the process grows with the sessions that it has served")
			}
		})
	}
}

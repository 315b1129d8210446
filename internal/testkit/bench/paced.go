package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/retry"
)

const (
	answerTokens = 500
	slowTurns    = 2000
)

// A pace slows the model down. The zero pace is instant.
type pace struct {
	latency time.Duration // before each reply
	chunk   time.Duration // between the chunks of an answer
}

// play writes a reply's frames, each at its time.
func (p pace) play(ctx context.Context, w http.ResponseWriter, frames [][]byte) {
	due := time.Now().Add(p.latency)
	for _, frame := range frames {
		if retry.Sleep(ctx, time.Until(due)) != nil {
			return
		}
		_, _ = w.Write(frame) // A client that has left ends ctx.
		_ = http.NewResponseController(w).Flush()
		due = due.Add(p.chunk)
	}
}

// paced is the table whose model takes its time.
func paced() table {
	return table{name: "paced", title: "With a slow model", head: "| Figure | Bridle | Target | Result |", scenarios: []scenario{
		{name: "relay", rounds: 1, report: reportRelay},
		{name: "slow", rounds: 1, report: reportSlowTurns},
	}}
}

// reportRelay times an orchestrator that repeats its specialist's answer, and one that relays it.
func reportRelay(ctx context.Context, f field, s scenario) (string, error) {
	var repeated, relayed sample
	err := s.interleave(ctx, []lane{
		{"repeating", f.bridle, pacedTurn(agent{delegates: true}), &repeated},
		{"relaying", f.bridle, pacedTurn(agent{delegates: true, relays: true}), &relayed},
	})
	if err != nil {
		return "", err
	}
	row := func(title string, without, with series, limit float64) string {
		share := with.median() / without.median()
		figures := fmt.Sprintf("%s ms against %s ms, %.2fx", figure(with.median()), figure(without.median()), share)
		return line(title, figures, fmt.Sprintf("at most %gx", limit), verdict(share <= limit))
	}
	return row("A delegated turn, relayed and not", repeated.values, relayed.values, 0.55) +
		row("Its first word", repeated.firstWords, relayed.firstWords, 0.2), nil
}

// pacedTurn times a long answer from a model that takes half a second to start, and then writes 50 tokens a second.
func pacedTurn(a agent) measure {
	size := shape{chunks: answerTokens, pace: pace{latency: time.Second / 2, chunk: time.Second / 50}}
	return inProcess(setup{agent: a}, func(ctx context.Context, c *contender, p *process, next func() *conversation) (sample, error) {
		if _, err := converse(ctx, p, warmUpTurns, shape{}, next); err != nil {
			return sample{}, err
		}
		var first time.Time
		x, err := next().turn(ctx, jsonRPC{client: p.client, url: rootURL, onFirstWord: func() { first = time.Now() }}, size)
		if err == nil && first.IsZero() {
			err = errors.New("the answer was not streamed")
		}
		return sample{values: series{milliseconds(x.ended.Sub(x.began))}, firstWords: series{milliseconds(first.Sub(x.began))}}, err
	})
}

func reportSlowTurns(ctx context.Context, f field, s scenario) (string, error) {
	const limit = 180
	var peaks sample
	if err := s.interleave(ctx, []lane{{f.bridle.name, f.bridle, inProcess(setup{}, peakOfSlowTurns), &peaks}}); err != nil {
		return "", err
	}
	return line("Peak private memory of 2,000 slow streaming turns", peaks.cell("MB"), fmt.Sprintf("at most %d MB", limit), verdict(peaks.values.median() <= limit)), nil
}

// peakOfSlowTurns samples a process's memory while its turns all stream at once.
func peakOfSlowTurns(ctx context.Context, _ *contender, p *process, next func() *conversation) (sample, error) {
	ended := make(chan error, 1)
	go func() { ended <- streamSlowly(ctx, p, next) }()
	var peak int64
	for samples := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return sample{values: series{megabytes(peak)}}, err
		case <-samples:
			bytes, err := privateMemory(p.Pid)
			if err != nil {
				return sample{}, errors.Join(err, <-ended)
			}
			peak = max(peak, bytes)
		}
	}
}

// streamSlowly starts each turn once an earlier one has begun its answer, which takes 20 s.
func streamSlowly(ctx context.Context, p *process, next func() *conversation) error {
	size := shape{chunks: 40, pace: pace{chunk: time.Second / 2}}
	var streaming atomic.Int64
	starting := make(chan struct{}, crowdSessions)
	users, ctx := errgroup.WithContext(ctx)
	for range slowTurns {
		starting <- struct{}{}
		started := sync.OnceFunc(func() {
			streaming.Add(1)
			<-starting
		})
		users.Go(func() error {
			defer started()
			_, err := next().turn(ctx, jsonRPC{client: p.client, url: rootURL, onFirstWord: started}, size)
			if err == nil && streaming.Load() < slowTurns {
				return errors.New("a turn ended before the last had begun: the machine is too busy")
			}
			return err
		})
	}
	return users.Wait()
}

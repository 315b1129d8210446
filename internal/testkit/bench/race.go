package main

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"
)

const (
	storedTurns   = 200
	longChunks    = 2000
	crowdSessions = 32
	crowdTurns    = 10
	warmUpTurns   = 3
	warmTurns     = 10 // timed in each process
)

// race is the table that sets Bridle against kagent's runtime.
func race() table {
	stored := setup{turns: storedTurns}
	return table{name: "race", head: raceHead, title: "Against kagent's runtime", scenarios: []scenario{
		{name: "wake", title: "Exec to answer on a stored 200-turn session", unit: "ms", target: 8, rounds: 21, measure: fromExec(stored)},
		{name: "cold", title: "Exec to first answer, new session", unit: "ms", target: 4, rounds: 21, measure: fromExec(setup{})},
		{name: "warm", title: "Warm turn, new session", unit: "ms", target: 10, rounds: 7, measure: warm(setup{}, warmTurns, shape{})},
		{name: "deep", title: "Warm turn at turn 200", unit: "ms", target: 25, rounds: 7, measure: warm(stored, warmTurns, shape{})},
		{name: "chunks", title: "An answer of 2,000 chunks", unit: "ms", target: 100, rounds: 5, measure: warm(setup{}, 1, shape{chunks: longChunks})},
		{name: "crowd", title: "32 sessions at once, time per completed turn", unit: "ms", target: 30, rounds: 3, measure: crowd},
		{name: "memory", title: "Private memory (RssAnon) after one turn", unit: "MB", target: 1.5, rounds: 7, measure: memory},
		{name: "size", title: "Stripped binary", unit: "MB", target: 1, rounds: 1, measure: size},
	}}
}

func crowd(ctx context.Context, c *contender) (s sample, err error) {
	err = c.run(ctx, setup{}, "", func(p *process) error {
		if _, err := converse(ctx, p, warmUpTurns, shape{}, c.strangers(setup{})); err != nil {
			return err
		}
		s, err = talkAtOnce(ctx, c.backend, p)
		return err
	})
	return s, err
}

// talkAtOnce counts failed turns, where the other scenarios stop at the first.
func talkAtOnce(ctx context.Context, b *backend, via transport) (sample, error) {
	var (
		talks     [crowdSessions]*conversation
		exchanges [crowdSessions][crowdTurns]*exchange
		users     sync.WaitGroup
	)
	began := time.Now()
	for i := range talks {
		talks[i] = newConversation(b, agent{})
		users.Go(func() {
			for turn := range crowdTurns {
				exchanges[i][turn] = talks[i].ask(ctx, via, shape{})
			}
		})
	}
	users.Wait()
	elapsed := time.Since(began)

	s := sample{turns: crowdSessions * crowdTurns}
	for i, talk := range talks {
		for _, x := range exchanges[i] {
			if err := talk.verify(x); err != nil {
				s.failed++
				s.firstFailure = cmp.Or(s.firstFailure, err)
			}
		}
	}
	if s.failed == s.turns {
		return sample{}, s.firstFailure
	}
	s.values = []float64{milliseconds(elapsed) / float64(s.turns-s.failed)}
	return s, nil
}

func memory(ctx context.Context, c *contender) (s sample, err error) {
	err = c.run(ctx, setup{}, "", func(p *process) error {
		if _, err := newConversation(c.backend, agent{}).turn(ctx, p, shape{}); err != nil {
			return err
		}
		bytes, err := privateMemory(p.Pid)
		s.values = []float64{megabytes(bytes)}
		return err
	})
	return s, err
}

func size(_ context.Context, c *contender) (sample, error) {
	if err := checkStripped(c.binary); err != nil {
		return sample{}, err
	}
	info, err := os.Stat(c.binary)
	if err != nil {
		return sample{}, err
	}
	return sample{values: []float64{megabytes(info.Size())}}, nil
}

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A storedSession is a data folder that a contender wrote, and the conversation in it.
type storedSession struct {
	dir string
	conversation
}

// strangers gives each turn a new session.
func (c *contender) strangers(s setup) func() *conversation {
	return func() *conversation {
		talk := newConversation(c.backend, s.agent)
		if s.unnamed {
			talk.id = ""
		}
		return talk
	}
}

// session returns the data folder that a setup starts on, and a function that gives each turn its conversation.
func (c *contender) session(ctx context.Context, s setup) (seed string, next func() *conversation, err error) {
	if s.turns == 0 {
		return "", c.strangers(s), nil
	}
	stored := c.stored[s]
	if stored == nil {
		stored = &storedSession{filepath.Join(c.scratch, fmt.Sprint(c.name, "-", len(c.stored))), *newConversation(c.backend, s.agent)}
		err := c.run(ctx, s, "", func(p *process) error {
			_, err := converse(ctx, p, s.turns, s.past, func() *conversation { return &stored.conversation })
			return err
		})
		if err != nil {
			return "", nil, err
		}
		if err := os.Rename(c.dataDir(), stored.dir); err != nil {
			return "", nil, err
		}
		c.stored[s] = stored
	}
	talk := &stored.conversation
	if !s.inBucket { // A folder is copied for each round, while a bucket's session goes on.
		talk = new(*talk)
		talk.history = slices.Clone(talk.history)
	}
	return stored.dir, func() *conversation { return talk }, nil
}

// inProcess returns a measure that starts a process and lets use fill in the sample.
func inProcess(s setup, use func(context.Context, *contender, *process, func() *conversation) (sample, error)) measure {
	return func(ctx context.Context, c *contender) (got sample, err error) {
		seed, next, err := c.session(ctx, s)
		if err != nil {
			return sample{}, err
		}
		if s.inBucket {
			defer c.bucket.slowDown()()
		}
		err = c.run(ctx, s, seed, func(p *process) (err error) {
			got, err = use(ctx, c, p, next)
			return err
		})
		return got, err
	}
}

// span returns the sample of a stretch of time.
func (c *contender) span(s setup, from, to time.Time) sample {
	got := sample{values: series{milliseconds(to.Sub(from))}}
	if s.inBucket {
		got.trips = series{float64(c.bucket.trips(from, to))}
	}
	return got
}

// fromExec times a process from its start to its first answer.
func fromExec(s setup) measure {
	return inProcess(s, func(ctx context.Context, c *contender, p *process, next func() *conversation) (sample, error) {
		x, err := next().turn(ctx, p, shape{})
		if err != nil {
			return sample{}, err
		}
		got := c.span(s, p.Started, x.ended)
		used, err := cpuTime(p.Pid)
		got.cpu = series{milliseconds(used)}
		return got, err
	})
}

// untilModel times a process from its start until it asks the model: it has then loaded its session and claimed it.
func untilModel(s setup) measure {
	return inProcess(s, func(ctx context.Context, c *contender, p *process, next func() *conversation) (sample, error) {
		x, err := next().turn(ctx, p, shape{})
		return c.span(s, p.Started, x.modelAsked), err
	})
}

// warm times turns of one size in a process that has answered before.
func warm(s setup, turns int, size shape) measure {
	return inProcess(s, func(ctx context.Context, c *contender, p *process, next func() *conversation) (sample, error) {
		if _, err := converse(ctx, p, warmUpTurns, shape{}, next); err != nil {
			return sample{}, err
		}
		var got sample
		err := p.chargeCPU(&got, turns, func() error {
			exchanges, err := converse(ctx, p, turns, size, next)
			for _, x := range exchanges {
				got.add(c.span(s, x.began, x.ended))
			}
			return err
		})
		return got, err
	})
}

// chargeCPU adds to a sample the process's CPU time for each of the n things that work does.
func (p *process) chargeCPU(got *sample, n int, work func() error) error {
	before, err := cpuTime(p.Pid)
	if err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	after, err := cpuTime(p.Pid)
	got.cpu = append(got.cpu, milliseconds(after-before)/float64(n))
	return err
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/snapshot"
)

const pageSize = 50

// An archive is a store of sessions with one turn each. It is filled on first use.
type archive struct {
	sessions int
	source   *archive // if set, this is a copy of that directory in the bucket

	dir string
	env []string // leads a process to it
}

func (a *archive) fill(ctx context.Context, c *contender) (err error) {
	switch {
	case a.env != nil:
		return nil
	case a.source != nil:
		return a.upload(ctx, c)
	}
	err = c.run(ctx, setup{}, "", func(p *process) error {
		users, ctx := errgroup.WithContext(ctx)
		users.SetLimit(crowdSessions)
		for range a.sessions {
			users.Go(func() error {
				_, err := newConversation(c.backend, agent{}).turn(ctx, p, shape{})
				return err
			})
		}
		return users.Wait()
	})
	a.dir = filepath.Join(c.scratch, fmt.Sprint("archive-", a.sessions))
	a.env = []string{"BRIDLE_STORE=" + a.dir}
	if err := cmp.Or(err, os.Rename(c.dataDir(), a.dir)); err != nil {
		return err
	}
	return buildCatalog(ctx, snapshot.Dir(a.dir))
}

// buildCatalog does what a server does in the background.
func buildCatalog(ctx context.Context, store snapshot.Store) error {
	rt := runtime.New(store, nil)
	defer rt.Close()
	return rt.RefreshCatalog(ctx)
}

// upload copies each session as one commit, which takes a fraction of the time of its turn.
func (a *archive) upload(ctx context.Context, c *contender) (err error) {
	if err := a.source.fill(ctx, c); err != nil {
		return err
	}
	prefix := filepath.Base(a.source.dir)
	a.env, err = c.bucket.env(prefix)
	if err != nil {
		return err
	}
	from := snapshot.Dir(a.source.dir)
	to, err := snapshot.Open(c.bucket.server.Location(prefix), rig.LookupIn(c.bucket.server.Env()))
	if err != nil {
		return err
	}
	var copies errgroup.Group
	copies.SetLimit(crowdSessions)
	for log, err := range from.List(ctx, "sessions/") {
		if err != nil {
			return cmp.Or(copies.Wait(), err)
		}
		copies.Go(func() error {
			tail, err := from.Read(ctx, log.Key, snapshot.Head{})
			if err == nil {
				_, err = to.Append(ctx, log.Key, snapshot.Head{}, tail.Records)
			}
			return err
		})
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	return buildCatalog(ctx, to)
}

// measure fills the archive, and slows it down while list runs if it is in the bucket.
func (a *archive) measure(list measure) measure {
	return func(ctx context.Context, c *contender) (sample, error) {
		if err := a.fill(ctx, c); err != nil {
			return sample{}, err
		}
		defer c.bucket.slowDown()()
		return list(ctx, c)
	}
}

// sessionList times "bridle session list", which must describe so many sessions.
func (a *archive) sessionList(limit int) measure {
	return a.measure(func(ctx context.Context, c *contender) (sample, error) {
		type info struct {
			Title string `json:"title"`
		}
		var infos []info
		in := invocation{args: []string{"session", "list", "--limit", fmt.Sprint(limit)}, env: a.env, inBucket: a.source != nil}
		got, err := c.invoke(ctx, in, &infos)
		infos = slices.DeleteFunc(infos, func(i info) bool { return !strings.HasPrefix(i.Title, "question~") })
		return got, cmp.Or(err, wantCount("sessions", len(infos), limit))
	})
}

// listTasks times a process's ListTasks call after so many earlier ones. It must give a full page and count every task.
func (a *archive) listTasks(earlier int) measure {
	return a.measure(func(ctx context.Context, c *contender) (got sample, err error) {
		onArchive := *c
		onArchive.env = a.env
		err = onArchive.run(ctx, setup{}, "", func(p *process) (err error) {
			client := a2aclient.NewJSONRPCTransport(rootURL, p.client)
			list := func() error {
				began := time.Now()
				page, err := client.ListTasks(ctx, nil, &a2a.ListTasksRequest{PageSize: pageSize})
				if err != nil {
					return err
				}
				got = c.span(setup{inBucket: a.source != nil}, began, time.Now())
				done := slices.DeleteFunc(page.Tasks, func(t *a2a.Task) bool { return t.Status.State != a2a.TaskStateCompleted })
				return cmp.Or(wantCount("completed tasks", len(done), pageSize), wantCount("tasks in all", page.TotalSize, a.sessions))
			}
			for range earlier + 1 {
				if err := p.chargeCPU(&got, 1, list); err != nil {
					return err
				}
			}
			return nil
		})
		return got, err
	})
}

// playground times "bridle dev" from its start to its first page of sessions.
func (a *archive) playground() measure {
	return a.measure(func(ctx context.Context, c *contender) (sample, error) {
		dir, err := c.writeFolder(c.manifests(1))
		if err != nil {
			return sample{}, err
		}
		cmd, err := c.command(ctx, setup{}, "dev", "-f", dir, "--port", port)
		if err != nil {
			return sample{}, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, rootURL+"api/sessions?agent=bench/bench", nil)
		if err != nil {
			return sample{}, err
		}
		cmd.Env = append(cmd.Env, a.env...)
		p, began := &process{}, time.Now()
		p.Process, err = rig.Launch(cmd)
		if err != nil {
			return sample{}, err
		}
		defer p.Stop()
		response, err := (&http.Transport{DialContext: p.dial, DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return sample{}, err
		}
		defer response.Body.Close()
		var page struct {
			Sessions []runtime.Info `json:"sessions"`
		}
		err = json.UnmarshalRead(response.Body, &page)
		return c.span(setup{inBucket: a.source != nil}, began, time.Now()), cmp.Or(err, wantCount("sessions", len(page.Sessions), pageSize))
	})
}

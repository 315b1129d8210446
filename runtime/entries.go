package runtime

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// Transcript yields the session's entries whole, and holds one large one at a time.
// It never writes, so a turn whose process has died still shows as working.
func (s *Session) Transcript(ctx context.Context) iter.Seq2[*transcript.Entry, error] {
	return s.entries(ctx, func(log *transcript.Log) (int, error) { return log.Len(), nil })
}

// entries yields as many entries as count says.
func (s *Session) entries(ctx context.Context, count func(*transcript.Log) (int, error)) iter.Seq2[*transcript.Entry, error] {
	return func(yield func(*transcript.Entry, error) bool) {
		session := s.rt.logs.Acquire(s.key)
		defer session.Release()
		// The loop keeps to the entries that it began with, even if the session is replaced meanwhile.
		var log *transcript.Log
		var length int
		err := session.Do(func(l *sessionlog.Locked) error {
			err := s.load(ctx, l)
			if err == nil {
				log = l.Log
				length, err = count(log)
			}
			return err
		})
		for i := 0; i < length && err == nil; i++ {
			var entry *transcript.Entry
			err = session.Do(func(*sessionlog.Locked) (err error) {
				entry, err = log.Entry(i)
				return err
			})
			if err != nil {
				break
			}
			if !yield(entry, nil) {
				return
			}
			err = context.Cause(ctx)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Entries returns all that Transcript yields, which takes as much memory as the session has bytes.
func (s *Session) Entries(ctx context.Context) ([]*transcript.Entry, error) {
	return s.Abridged(ctx, math.MaxInt)
}

// Abridged is Entries with no more than limit bytes of each message and result.
func (s *Session) Abridged(ctx context.Context, limit int) (entries []*transcript.Entry, _ error) {
	for entry, err := range s.Transcript(ctx) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry.Abridge(limit))
	}
	return entries, nil
}

// Entry returns the entry at an index, whole.
func (s *Session) Entry(ctx context.Context, index int) (entry *transcript.Entry, err error) {
	err = s.view(ctx, func(l *sessionlog.Locked) error {
		if index < 0 || index >= l.Len() {
			return fmt.Errorf("entry %d: %w", index, ErrNotFound)
		}
		entry, err = l.Entry(index)
		return err
	})
	return entry, err
}

// Request rebuilds what a model was asked for the reply at an entry's index, and returns it with that model's
// settings, in which secrets are still references. Excerpts follow this Runtime's Limits.
func (s *Session) Request(ctx context.Context, index int) (*model.Request, *revision.Model, error) {
	var reply *transcript.Entry
	var digest string
	var thread *history.Thread
	err := s.view(ctx, func(l *sessionlog.Locked) (err error) {
		reply, err = l.Entry(index)
		if err != nil || !reply.AskedModel() {
			return fmt.Errorf("a reply at entry %d: %w", index, ErrNotFound)
		}
		for i, kind := range l.Backward("", index) {
			if kind == transcript.KindOpened || kind == transcript.KindRevised {
				pin, err := l.Entry(i)
				if err != nil {
					return err
				}
				digest = pin.Revision()
				break
			}
		}
		thread = history.New(reply.Thread, s.rt.opts.Limits.ExcerptBytes)
		if err := thread.CatchUp(l.Log, index); err != nil {
			return err
		}
		thread, err = thread.With(l.Log, history.Change{HideBefore: reply.Reply.HiddenBefore})
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	rev, err := s.rt.Revision(ctx, digest)
	if err != nil {
		return nil, nil, err
	}
	specs, err := s.rt.Offer(ctx, reply.Reply.Offer)
	if err != nil {
		return nil, nil, err
	}
	instructions, err := s.rt.instructions(ctx, reply.Reply.Instructions)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the instructions of a reply's tool servers: %w", err)
	}

	request, config := &model.Request{Messages: thread.SeenBy(reply.Agent)}, rev.Config
	for step := range strings.FieldsFuncSeq(cmp.Or(reply.Agent, reply.Thread), func(r rune) bool { return r == '/' }) {
		name, _, _ := strings.Cut(step, isolatedMark)
		i := slices.IndexFunc(config.SubAgents, func(child *revision.Agent) bool { return child.Name == name })
		if i < 0 {
			return nil, nil, fmt.Errorf("subagent %q of revision %.12s: %w", name, digest, ErrNotFound)
		}
		config, request.Agent = config.SubAgents[i], path.Join(request.Agent, name)
	}
	request.System, request.Stream = systemPrompt(config.Instruction, instructions), config.Stream
	if specs != nil {
		sent, _ := splitDeferred(specs)
		request.Tools = &model.Tools{Specs: sent}
	}
	if reply.Thread == "" && rev.Config.Output != nil {
		request.Output = rev.Config.Output.JSONSchema
	}
	return request, config.Model, nil
}

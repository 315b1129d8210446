package runtime

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// Request rebuilds what a model was asked for the reply at an entry's index, and returns it with that model's
// settings, in which secrets are still references. Excerpts follow this Runtime's Limits.
func (s *Session) Request(ctx context.Context, index int) (*model.Request, *revision.Model, error) {
	var reply *transcript.Entry
	var digest string
	var history *thread
	err := s.view(ctx, func(l *ledger) (err error) {
		if reply, err = l.log.Entry(index); err != nil || reply.Reply == nil {
			return fmt.Errorf("a reply at entry %d: %w", index, ErrNotFound)
		}
		for i, kind := range l.log.Backward("", index) {
			if kind == transcript.KindOpened || kind == transcript.KindRevised {
				pin, err := l.log.Entry(i)
				if err != nil {
					return err
				}
				digest = pin.Revision()
				break
			}
		}
		history = &thread{name: reply.Thread, excerptBytes: s.rt.opts.Limits.ExcerptBytes}
		return history.catchUp(l.log, index)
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

	request, config := &model.Request{Messages: history.seenBy(reply.Agent)}, rev.Config
	for step := range strings.FieldsFuncSeq(cmp.Or(reply.Agent, reply.Thread), func(r rune) bool { return r == '/' }) {
		name, _, _ := strings.Cut(step, isolatedMark)
		i := slices.IndexFunc(config.SubAgents, func(child *revision.Agent) bool { return child.Name == name })
		if i < 0 {
			return nil, nil, fmt.Errorf("subagent %q of revision %.12s: %w", name, digest, ErrNotFound)
		}
		config, request.Agent = config.SubAgents[i], path.Join(request.Agent, name)
	}
	request.System, request.Stream = config.Instruction, config.Stream
	if specs != nil {
		request.Tools = &model.Tools{Specs: specs}
	}
	if reply.Thread == "" && rev.Config.Output != nil {
		request.Output = rev.Config.Output.JSONSchema
	}
	return request, config.Model, nil
}

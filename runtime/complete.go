package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// ErrModel means that the model which Complete asked gave no reply.
var ErrModel = errors.New("the model failed")

// Complete asks an agent's model once, without the agent's prompt or tools, and stores nothing.
// It is for auxiliary requests such as a chat's title, and counts against Limits.ConcurrentTurns.
func (r *Runtime) Complete(ctx context.Context, rev *revision.Revision, caller toolbridge.Caller, system string, message []transcript.Part) (*transcript.Reply, error) {
	if err := rev.Halted(); err != nil {
		return nil, err
	}
	queued, err := r.queue.enter(queueKey{randomHex(8), caller.User})
	if err != nil {
		return nil, err
	}
	r.queue.advance(queued)
	defer r.queue.leave(queued)
	compiled, err := r.compile(ctx, rev, rev.Digest)
	if err != nil {
		return nil, err
	}
	message = r.messageRedactor(ctx, rev, caller).Parts(message)
	var reply *transcript.Reply
	made, err := compiled.root.model.get()
	if err == nil {
		request := &model.Request{System: system, Messages: []*model.Message{{User: message}}, Stream: compiled.root.config.Stream, CallerToken: caller.Token()}
		reply, err = made.Generate(ctx, request, func(model.Delta) {})
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", ErrModel, r.redactorFor(compiled).With(caller.Token()).Text(err.Error())))
	}
	return reply, nil
}

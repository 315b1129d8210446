package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// Upgrade moves the session to rev from its next turn on, and reports whether it ran another. It sends no message,
// and needs no secrets. It returns ErrBusy while a turn works, and ErrWaiting while one waits for a person.
func (s *Session) Upgrade(ctx context.Context, rev *revision.Revision) (moved bool, err error) {
	if agentKey(rev.ID()) != agentKey(s.ref.Agent) {
		return false, fmt.Errorf("%w: the session is one of %s, not of %s", ErrInvalid, s.ref.Agent, rev.ID())
	}
	err = s.view(ctx, func(l *sessionlog.Locked) error {
		pinned, err := l.Revision()
		if err != nil || pinned == rev.Digest {
			return err
		}
		open, err := l.Open()
		if err != nil {
			return err
		}
		if open != nil && open.Asked() != nil {
			return fmt.Errorf("%w: give one, or cancel task %s, and upgrade it then", ErrWaiting, open.Started().TaskID)
		}
		entries, err := s.makeWay(ctx, l, rev, false)
		if err != nil {
			return err
		}
		if err := s.rt.blobs.put(ctx, revisionPrefix+rev.Digest, rev.Encode()); err != nil {
			return err
		}
		moved = true
		return l.Commit(ctx, append(entries, &transcript.Entry{Revised: &transcript.Revised{Revision: rev.Digest}}))
	})
	if errors.Is(err, snapshot.ErrConflict) {
		return false, ErrBusy
	}
	return moved && err == nil, err
}

const howToUpgrade = `"bridle session upgrade" moves it to the current one`

// An agentModel is the names of an agent and of one of its models.
type agentModel struct{ agent, model string }

// explainRetired adds the way out to the error of a model that the agent's current revision no longer has.
func (a *agentRun) explainRetired(config *revision.Model, err error) error {
	current := a.turn.compiled.currentModels
	if current == nil || current[agentModel{a.agent.config.Name, config.Model}] {
		return err
	}
	return fmt.Errorf("%w (the session keeps the model %s of an earlier revision; %s)", err, config.Model, howToUpgrade)
}

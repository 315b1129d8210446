package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// markPatience is how long a mark may be ahead of the commit that was sent with it.
	markPatience = 5 * time.Minute
	// inspectors is how many sessions a scan reads at once. More would crowd out the commits of the turns that work.
	inspectors = 16
)

// A scanner finds the resumable turns that have lost their process. It is not safe for concurrent use.
type scanner struct {
	rt *Runtime
	// seen is when each turn's mark was first listed.
	seen    map[string]time.Time
	runners map[string]*runnerSighting
}

// A runnerSighting is what the listings have shown of a process.
type runnerSighting struct {
	// heartbeat is its highest so far, and since when that was first listed.
	heartbeat int
	since     time.Time

	// The rest is of the latest listing.
	heartbeats []string
	working    bool
	silence    time.Duration
	// suspect means that its turns must be read to know whether they run.
	suspect bool
}

// A listedTurn is a working turn's mark.
type listedTurn struct {
	mark, key, runner string
	index             int
	since             time.Time
}

// Scan returns the sessions of some agents for which Resume is due. It costs one listing, and reads only the turns that
// have been handed over or whose process shows no sign of life. The death of a process on another machine shows only
// over several scans. With an error it still returns what it found.
func (s *scanner) Scan(ctx context.Context, agents ...string) (cut []Ref, _ error) {
	if s.rt.marks == nil {
		return nil, nil
	}
	turns, err := s.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking for interrupted turns: %w", err)
	}
	served := map[string]string{}
	for _, agent := range agents {
		served[agentKey(agent)] = agent
	}
	// Replicas that went in the same order would all compete for the same turns.
	rand.Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	refs, errs := make([]Ref, len(turns)), make([]error, len(turns))
	var reading errgroup.Group
	reading.SetLimit(inspectors)
	for i, turn := range turns {
		agent := served[agentOfKey(turn.key)]
		if agent == "" || !s.runners[turn.runner].suspect {
			continue
		}
		reading.Go(func() error {
			errs[i] = s.rt.logs.Do(turn.key, func(l *sessionlog.Locked) (err error) {
				refs[i], err = s.inspect(ctx, l, turn)
				return err
			})
			refs[i].Agent = agent // as the caller spells it
			return nil
		})
	}
	_ = reading.Wait() // errs has the errors
	return slices.DeleteFunc(refs, func(ref Ref) bool { return ref.ID == "" }), cmp.Or(errs...)
}

// list returns the working turns, and brings what is known of their processes up to date.
func (s *scanner) list(ctx context.Context) (turns []listedTurn, _ error) {
	sent := time.Now()
	marks, err := s.rt.marks.Marks(ctx, workingPrefix)
	if err != nil {
		return nil, err
	}
	now, seen, runners := time.Now(), map[string]time.Time{}, map[string]*runnerSighting{}
	sighting := func(id string) *runnerSighting {
		if runners[id] == nil {
			before := cmp.Or(s.runners[id], &runnerSighting{since: now})
			runners[id] = &runnerSighting{heartbeat: before.heartbeat, since: before.since}
		}
		return runners[id]
	}
	for _, mark := range marks {
		unprefixed, isHeartbeat := strings.CutPrefix(mark, heartbeatPrefix)
		name, rest, _ := strings.Cut(strings.TrimPrefix(unprefixed, workingPrefix), "/")
		digits, id, _ := strings.Cut(rest, "/")
		number, err := strconv.Atoi(digits)
		switch {
		case err != nil:
		case isHeartbeat:
			runner := sighting(name)
			runner.heartbeats = append(runner.heartbeats, mark)
			if number > runner.heartbeat {
				runner.heartbeat, runner.since = number, now
			}
		case len(name) == keyLength:
			sighting(id).working = true
			seen[mark] = cmp.Or(s.seen[mark], now)
			turns = append(turns, listedTurn{mark: mark, key: name, runner: id, index: number, since: seen[mark]})
		}
	}
	s.seen, s.runners = seen, runners
	s.judgeRunners(sent, now.Sub(sent))
	return turns, nil
}

// judgeRunners goes by when the listing was sent, so that its own slowness is not taken for another's silence.
func (s *scanner) judgeRunners(sent time.Time, lag time.Duration) {
	alive := map[string]bool{}
	for id, runner := range s.runners {
		runner.silence = max(sent.Sub(runner.since), 0)
		silent := runner.silence > sessionlog.Patience(lag)
		runner.suspect = id == "" || silent || s.rt.logs.IsLocalOrExited(id)
		alive[id] = len(runner.heartbeats) > 0 && !silent
		if silent && !runner.working {
			for _, mark := range runner.heartbeats {
				s.rt.unmark(mark)
			}
		}
	}
	s.rt.logs.NoteAlive(alive, lag)
}

// inspect returns the session of a mark if its turn is cut, and removes a mark that is out of date.
func (s *scanner) inspect(ctx context.Context, l *sessionlog.Locked, listed listedTurn) (Ref, error) {
	if l.Running() != nil {
		return Ref{}, nil
	}
	err := l.Refresh(ctx)
	var open *transcript.Turn
	if err == nil {
		open, err = l.Open()
	}
	switch {
	case IsDamage(err):
		return Ref{}, errors.Join(err, s.rt.marks.Unmark(ctx, listed.mark))
	case err != nil, listed.index >= l.Len() && time.Since(listed.since) < markPatience:
		return Ref{}, err
	case open == nil || open.State() != transcript.Working || !open.Runner().Resumable:
		return Ref{}, s.rt.marks.Unmark(ctx, listed.mark)
	}
	if current := markOf(listed.key, open); current != listed.mark {
		// The process that changed the turn may have died before it could change the mark.
		if err := s.rt.replaceMark(ctx, listed.mark, current); err != nil {
			return Ref{}, err
		}
	}
	if !l.Abandoned(open) && open.Runner().ID == listed.runner {
		l.Backdate(ctx, open, s.runners[listed.runner].silence)
	}
	if !l.Abandoned(open) {
		return Ref{}, nil
	}
	return storedRef(l.Log)
}

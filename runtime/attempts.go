package runtime

import (
	"fmt"
	"slices"
	"sync"

	"github.com/bridle/bridle/runtime/transcript"
)

// A turn may itself be what kills its process, so it is resumed only so often: in a row with no new reply, and in all.
// A handover does not count.
const (
	maxFruitlessAttempts = 5
	maxAttempts          = 20
)

// countAttempts returns how often a turn has been resumed after a crash: in all, and since it last made progress.
func countAttempts(cut *transcript.Turn) (attempts, fruitless int) {
	for i, entry := range cut.Entries {
		switch {
		case entry.Reply != nil, entry.Decided != nil:
			fruitless = 0
		case entry.Resumed() != nil && cut.Entries[i-1].Handover() == nil:
			attempts++
			fruitless++
		}
	}
	return attempts, fruitless
}

// suspects holds the running turns that had been resumed after a crash before. Any of them may be the cause, so one on
// its last attempt runs beside no other. Waiting for that uses up no attempt.
type suspects struct {
	mu      sync.Mutex
	running []*suspect
}

// A suspect is one of those turns. Its methods do nothing for nil.
type suspect struct {
	among *suspects
	// last means that this is the turn's last attempt, and final that no reply earns it another.
	last, final bool
	// awaits has the tasks that remote agents began for it.
	awaits []string
}

// admit returns ErrOverloaded if a cut turn must wait for others, and nil for one that is no suspect.
func (s *suspects) admit(cut *transcript.Turn) (*suspect, error) {
	attempts, fruitless := countAttempts(cut)
	if attempts == 0 {
		return nil, nil
	}
	admitted := &suspect{among: s, final: attempts >= maxAttempts-1}
	admitted.last = admitted.final || fruitless >= maxFruitlessAttempts-1
	for _, entry := range cut.Entries {
		if entry.Beat != nil && entry.Beat.Remote != nil {
			admitted.awaits = append(admitted.awaits, entry.Beat.Remote.TaskID)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	apart := slices.ContainsFunc(s.running, func(other *suspect) bool { return other.last || admitted.last })
	// A remote agent may be served by this process, and then it and its caller would wait for each other.
	awaited := slices.ContainsFunc(s.running, func(other *suspect) bool { return slices.Contains(other.awaits, cut.Started().TaskID) })
	if apart && !awaited {
		return nil, fmt.Errorf("%w: a turn on its last attempt runs apart from others that were interrupted", ErrOverloaded)
	}
	s.running = append(s.running, admitted)
	return admitted, nil
}

// replied clears a turn whose last attempt has got past the step at which all those crashes came. Otherwise the turns
// that they cut together would each wait for the whole of the one before.
func (t *suspect) replied() {
	if t != nil && t.last && !t.final {
		t.leave()
	}
}

func (t *suspect) leave() {
	if t == nil {
		return
	}
	t.among.mu.Lock()
	defer t.among.mu.Unlock()
	t.among.running = slices.DeleteFunc(t.among.running, func(other *suspect) bool { return other == t })
}

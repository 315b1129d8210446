package runtime

import (
	"fmt"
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
	running int
	alone   *suspect
}

// A suspect is one of those turns. Its methods do nothing for nil.
type suspect struct {
	among *suspects
	// final means that no reply earns the turn another attempt.
	final bool
}

// admit returns ErrOverloaded if a cut turn must wait for others, and nil for one that is no suspect.
func (s *suspects) admit(cut *transcript.Turn) (*suspect, error) {
	attempts, fruitless := countAttempts(cut)
	if attempts == 0 {
		return nil, nil
	}
	admitted := &suspect{among: s, final: attempts >= maxAttempts-1}
	last := admitted.final || fruitless >= maxFruitlessAttempts-1
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alone != nil || last && s.running > 0 {
		return nil, fmt.Errorf("%w: a turn on its last attempt runs apart from others that were interrupted", ErrOverloaded)
	}
	s.running++
	if last {
		s.alone = admitted
	}
	return admitted, nil
}

// replied lets the others in, if the reply has earned the turn more attempts.
func (t *suspect) replied() {
	if t == nil || t.final {
		return
	}
	t.among.mu.Lock()
	defer t.among.mu.Unlock()
	t.among.alone = nil
}

func (t *suspect) leave() {
	if t == nil {
		return
	}
	t.among.mu.Lock()
	defer t.among.mu.Unlock()
	t.among.running--
	t.among.alone = nil
}

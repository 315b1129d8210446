package history

import (
	"slices"

	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// SmallestExcerpt is how far results are trimmed before the history is summarised instead.
	SmallestExcerpt = 2 << 10
	// huge is the size of a message for which a summary cannot make room.
	huge = 256 << 10
	// maxSuspects is how many messages and results are left out one at a time, before all of them are.
	maxSuspects = 6
)

// A Remedy is something to give up so that a refused request may be accepted. One field is set, or none if nothing helps.
type Remedy struct {
	// Trimmed takes the place of the one that was tried before.
	Trimmed *transcript.Trimmed
	// HideBefore is as in Change.
	HideBefore int
	// Cut is what to summarise.
	Cut Cut
}

// A Shrinker makes one request smaller each time that it overflows, giving up as little as it can.
// It comes to an end: each trim is to a quarter of the last, each batch hides a quarter, and each summary leaves fewer messages.
type Shrinker struct{ trimmed transcript.Trimmed }

// AfterOverflow returns what to give up besides the earlier remedies, which h has had.
func (s *Shrinker) AfterOverflow(h *Thread) Remedy {
	total, largest := Size(h.messages), h.largestUnsent()
	if s.trimmed.Bytes > 0 {
		largest = min(largest, s.trimmed.Bytes) // the mark in an excerpt does not shrink
	}
	if largest > 2*SmallestExcerpt && Size(h.messages[h.unsent():]) > total/2 {
		s.trimmed.Bytes = max(largest/4, SmallestExcerpt)
		return Remedy{Trimmed: new(s.trimmed)}
	}
	if request := h.sizeAt(h.request); request > huge && request > total/10*9 {
		return Remedy{}
	}
	if s.trimmed.LeftOut == nil {
		for _, pos := range h.suspects() {
			if pos < h.request && h.sizeAt(pos) > huge {
				s.trimmed.LeftOut = append(s.trimmed.LeftOut, h.sources[pos].Index)
			}
		}
		if s.trimmed.LeftOut != nil {
			return Remedy{Trimmed: new(s.trimmed)}
		}
	}
	last := len(h.messages) - 1
	for _, keep := range []int{h.request, h.boundary(last)} {
		if h.freedBefore(keep) > total/4 {
			return Remedy{HideBefore: h.sources[keep].Index}
		}
	}
	for _, keep := range []int{h.request, h.boundary(last), last + 1} {
		if h.shrinksAt(keep) {
			return Remedy{Cut: Cut{keep: keep}}
		}
	}
	return Remedy{}
}

// AfterRefusal returns the remedies to try, each by itself, for a request whose content was refused. The last blames
// the earlier turns: the cause may be an overflow in words that we do not know, or a reply that is not taken back.
func (h *Thread) AfterRefusal() (remedies []Remedy) {
	if h.largestUnsent() > 2*SmallestExcerpt {
		remedies = append(remedies, Remedy{Trimmed: &transcript.Trimmed{Bytes: SmallestExcerpt}})
	}
	var all []int
	for _, pos := range slices.Backward(h.suspects()) {
		index := h.sources[pos].Index
		all = append(all, index)
		if len(all) <= maxSuspects {
			remedies = append(remedies, Remedy{Trimmed: &transcript.Trimmed{LeftOut: []int{index}}})
		}
	}
	if len(all) > 1 {
		remedies = append(remedies, Remedy{Trimmed: &transcript.Trimmed{LeftOut: all}})
	}
	summary := Remedy{Cut: Cut{keep: h.request}}
	switch {
	case !h.shrinksAt(h.request):
		return remedies
	case h.leftOutBefore:
		// Leaving out also cures an overflow, but only for one step, and would then hide every result.
		return slices.Insert(remedies, 0, summary)
	}
	return append(remedies, summary)
}

// suspects returns the positions of what the provider has never accepted, other than the request being worked on.
func (h *Thread) suspects() (positions []int) {
	for pos := h.unsent(); pos < len(h.messages); pos++ {
		if pos != h.request && h.sources[pos] != nil {
			positions = append(positions, pos)
		}
	}
	return positions
}

func (h *Thread) sizeAt(pos int) int { return Size(h.messages[pos:][:1]) }

// largestUnsent returns the length of the longest text among the results that the provider has never accepted.
func (h *Thread) largestUnsent() (largest int) {
	for _, message := range h.messages[h.unsent():] {
		if message.Result != nil {
			largest = max(largest, len(resultText(message.Result)))
		}
	}
	return largest
}

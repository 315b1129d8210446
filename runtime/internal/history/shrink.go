package history

// SmallestExcerpt is how far results are trimmed before the history is summarised instead.
const SmallestExcerpt = 2 << 10

// A Remedy is what to give up so that a refused request may be accepted. The zero Remedy means that nothing helps.
type Remedy struct {
	// TrimTo is how many bytes of each new result to show.
	TrimTo int
	// Cut is what to summarise.
	Cut Cut
}

// A Shrinker makes one request smaller each time that it overflows, giving up as little as it can.
// It comes to an end: each trim is to a quarter of the last, and each summary leaves fewer messages.
type Shrinker struct{ trimmedTo int }

// AfterOverflow returns the next remedy.
func (s *Shrinker) AfterOverflow(h *Thread) Remedy {
	unsent := h.messages[h.unsent():]
	total, largest := Size(h.messages), 0
	for _, message := range unsent {
		if message.Result != nil {
			largest = max(largest, len(resultText(message.Result)))
		}
	}
	if s.trimmedTo > 0 {
		largest = min(largest, s.trimmedTo) // the mark in an excerpt does not shrink
	}
	if largest > 2*SmallestExcerpt && Size(unsent) > total/2 {
		s.trimmedTo = max(largest/4, SmallestExcerpt)
		return Remedy{TrimTo: s.trimmedTo}
	}
	// A summary cannot make room for a huge message, and would only cost the history its detail.
	const huge = 256 << 10
	if request := Size(h.messages[h.request:][:1]); request > huge && request > total/10*9 {
		return Remedy{}
	}
	last := len(h.messages) - 1
	for _, keep := range []int{h.request, h.boundary(last), last + 1} {
		if h.shrinksAt(keep) {
			return Remedy{Cut: Cut{keep: keep}}
		}
	}
	return Remedy{}
}

// AfterRefusal blames the earlier turns if leaving out the new messages has not helped: the cause is then an
// overflow in words that we do not know, or a reply that is not taken back.
func (h *Thread) AfterRefusal() (cut Cut, found bool) {
	accepted := h.unsent() - 1
	return Cut{keep: h.request}, h.refused && accepted >= 0 && accepted < h.request && h.sources[accepted].Reply != nil
}

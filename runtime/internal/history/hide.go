package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const (
	// Claude's prices for a cached token and for one that is written to the cache. A plain one costs 1.
	readPrice, writePrice = 0.1, 1.25
	// usualCacheTTL is for a provider that caches as it sees fit. That varies with its load, and mostly ends within the hour.
	usualCacheTTL = time.Hour
	// smallestHidden is the size below which a note would save too little.
	smallestHidden = 1 << 10
	// noteBytes is about the size of the note for a hidden result, and frameBytes that of the ids and keys around a message.
	noteBytes, frameBytes = 120, 80
)

// WorthHiding returns the Change.HideBefore that lowers the bill of a turn that is about to begin, or zero.
// The results of the last recentSteps replies with calls stay in view.
//
// Hiding voids the cache, so what stays is written once more, in place of being read. Each request then reads less.
// Nobody knows whether another turn will come, so the batch has to pay within this one, if that is as long as its forerunners.
// After a pause that outlasts the cache there is none to void, and a batch need only be worth the loss of earlier thinking.
func (h *Thread) WorthHiding(recentSteps int) int {
	keep, replies := 0, 0
	expired := false
	for pos, message := range slices.Backward(h.messages[:h.request]) {
		if message.Reply == nil || message.Reply.Relayed != "" {
			continue
		}
		if replies == 0 {
			expired = h.sources[h.request].Time.Sub(h.sources[pos].Time) > cmp.Or(h.sources[pos].Reply.CacheTTL, usualCacheTTL)
		}
		replies++
		if len(message.Reply.Calls) > 0 && recentSteps > 0 {
			keep = pos
			recentSteps--
		}
	}
	freed := h.freedBefore(keep)
	if freed == 0 {
		return 0
	}
	total := Size(h.messages[:h.request]) + h.request*frameBytes
	requests := float64(replies) / float64(max(h.turnsBehind(), 1))
	pays := requests*readPrice*float64(freed) >= (writePrice-readPrice)*float64(total-freed)
	if pays || expired && freed > total/4 {
		return h.sources[keep].Index
	}
	return 0
}

// HideInstead returns the Change.HideBefore that makes a cut for a threshold of tokens needless, or zero.
// It has to leave a quarter of the threshold free, or the next steps would each void the cache again.
func (h *Thread) HideInstead(cut Cut, threshold int) int {
	keep := min(cut.keep, h.boundary(len(h.messages)-1))
	if !cut.forRoom || h.tokens()-h.freedBefore(keep)/bytesPerToken > threshold/4*3 {
		return 0
	}
	return h.sources[keep].Index
}

// freedBefore returns how many bytes it saves to hide the results before a position.
func (h *Thread) freedBefore(keep int) (freed int) {
	for pos := range keep {
		if size := h.hideable(pos); size > 0 {
			freed += size - noteBytes
		}
	}
	return freed
}

// hideable returns the size of a result's text if it may be hidden, and else zero. A skill and a user's answer are instructions.
func (h *Thread) hideable(pos int) int {
	message := h.messages[pos]
	if message == nil || message.Result == nil {
		return 0
	}
	name, size := h.sources[pos].Result.Name, textSize(message.Result)
	if size < smallestHidden || name == toolbridge.LoadSkillTool || name == toolbridge.AskUserTool {
		return 0
	}
	return size
}

// hide puts notes in place of the results before an index of the log. Files that the reader cannot return stay.
func (h *Thread) hide(before int) {
	if before == 0 {
		return
	}
	// Requests that were made share the old slice.
	h.messages = slices.Clone(h.messages)
	for pos, source := range h.sources {
		if h.hideable(pos) == 0 || source.Index >= before {
			continue
		}
		result := h.messages[pos].Result
		note := fmt.Sprintf("[This old result is hidden to save room. To read it, call %s with call_id %q.]", toolbridge.ReadResultTool, result.CallID)
		hidden := &transcript.Result{CallID: result.CallID, Name: result.Name, Status: result.Status, Parts: withOpaque(note, result)}
		h.set(pos, &model.Message{Result: hidden})
		h.excerpted = true
	}
}

package blocks

import (
	"slices"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Dialect turns messages into one provider's blocks, of type B. Each message is turned once, and its blocks are shared.
type Dialect[B any] struct {
	// Format names the provider's signatures. Key names the encoding, with every setting that it depends on.
	Format, Key string
	// ResultsAlone says that results share no turn with the user's blocks. Interlude, if set, is a reply that goes between the two.
	ResultsAlone bool
	Interlude    []B

	User func([]transcript.Part) []B
	// Result also returns blocks of the user's, which follow the last result of the step.
	Result func(*transcript.Result) (blocks, later []B)
	Reply  func([]Block) []B
	// Cache, if set, makes the end of blocks a cache breakpoint. It may change the slice, but no block.
	Cache func(blocks []B) []B
}

// A Turn is what the user, or else the model, says before the other speaks. The slice is the request's own.
type Turn[B any] struct {
	Reply  bool
	Blocks []B
}

type encoding[B any] struct {
	blocks, later   []B
	signed, restart bool
}

func (d *Dialect[B]) encode(message *model.Message) *encoding[B] {
	return model.Encoded(message, d.Key, func() *encoding[B] {
		var e encoding[B]
		switch {
		case message.Result != nil:
			e.blocks, e.later = d.Result(message.Result)
		case message.Reply != nil:
			stored := layoutOf(message.Reply, d.Format)
			e.restart = stored.Restart
			// A reply that says nothing is left out. Claude refuses one that is empty or ends in thinking.
			if !Blank(message.Reply.Text) || len(message.Reply.Calls) > 0 {
				e.blocks, e.signed = d.Reply(replay(message.Reply, stored.Blocks)), len(stored.Blocks) > 0
			}
		default:
			e.blocks = d.User(message.User)
		}
		return &e
	})
}

func (d *Dialect[B]) encodeUnsigned(message *model.Message) []B {
	return model.Encoded(message, d.Key+" unsigned", func() []B { return d.Reply(replay(message.Reply, nil)) })
}

// lastRestart returns the index of the oldest message whose thinking is still sent.
func (d *Dialect[B]) lastRestart(messages []*model.Message) int {
	for i, message := range slices.Backward(messages) {
		if message.Reply != nil && message.Reply.Opaque != nil && d.encode(message).restart {
			return i
		}
	}
	return 0
}

// turns returns the history. Replies before signedFrom go without their thinking.
func (d *Dialect[B]) turns(request *model.Request, signedFrom int) []Turn[B] {
	h := history[B]{Dialect: d, turns: make([]Turn[B], 0, len(request.Messages)), caches: d.Cache != nil && !request.NoCache}
	lastReply := wire.LastReply(request.Messages)
	for i, message := range request.Messages {
		e := d.encode(message)
		if message.Result != nil {
			h.add(tool, e.blocks)
			h.later = append(h.later, e.later...)
			continue
		}
		h.flush()
		if i == lastReply {
			h.cache()
		}
		switch {
		case message.Reply == nil:
			h.add(user, e.blocks)
		case e.signed && i < signedFrom:
			h.add(assistant, d.encodeUnsigned(message))
		default:
			h.add(assistant, e.blocks)
		}
	}
	h.flush()
	h.cache()
	return h.turns
}

type speaker int

const (
	nobody speaker = iota
	user
	tool
	assistant
)

// A history joins the blocks of messages into turns.
type history[B any] struct {
	*Dialect[B]
	turns  []Turn[B]
	last   speaker
	later  []B
	caches bool
}

func (h *history[B]) add(who speaker, blocks []B) {
	if len(blocks) == 0 {
		return
	}
	apart := h.ResultsAlone && h.last == tool && who == user
	if apart {
		h.add(assistant, h.Interlude)
	}
	if apart || h.last == nobody || (h.last == assistant) != (who == assistant) {
		h.turns = append(h.turns, Turn[B]{Reply: who == assistant})
	}
	turn := &h.turns[len(h.turns)-1]
	turn.Blocks, h.last = append(turn.Blocks, blocks...), who
}

func (h *history[B]) flush() {
	h.add(user, h.later)
	h.later = nil
}

func (h *history[B]) cache() {
	if h.caches && (h.last == user || h.last == tool) {
		turn := &h.turns[len(h.turns)-1]
		turn.Blocks = h.Cache(turn.Blocks)
	}
}

// AppendTurns appends an array of turns whose blocks are JSON. openUser and openReply start a turn, up to the bracket of its blocks.
func AppendTurns(body wire.Body, turns []Turn[wire.JSON], openUser, openReply string) wire.Body {
	user, reply, end := []byte(","+openUser), []byte(","+openReply), []byte("]}")
	body = append(slices.Grow(body, 3*len(turns)+4), []byte("[")).Elements(func(body wire.Body) wire.Body {
		for _, turn := range turns {
			open := user
			if turn.Reply {
				open = reply
			}
			body = append(append(body, open).Join(turn.Blocks), end)
		}
		return body
	})
	return append(body, []byte("]"))
}

// Package blocks holds what the Anthropic, Bedrock and Gemini formats share: a conversation is turns that
// alternate, and a turn is a list of blocks, some of which the provider signs and wants back in place.
package blocks

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Kind is what a block of a reply holds.
type Kind string

// The kinds of block.
const (
	Text     Kind = "text"
	Thinking Kind = "thinking"
	Redacted Kind = "redacted" // thinking that is all signature
	Call     Kind = "call"
)

// A Block is one piece of a reply. The transcript has the reply's text and calls already, so a stored
// block only says where they go.
type Block struct {
	Kind      Kind   `json:"kind"`
	Thought   string `json:"thought,omitzero"`
	Length    int    `json:"length,omitzero"` // of the text
	Signature string `json:"signature,omitzero"`

	Text string          `json:"-"`
	Call transcript.Call `json:"-"`
}

// A layout is a reply's Opaque.
type layout struct {
	Blocks []Block `json:"blocks,omitzero"`
	// Restart is set on a reply that was given none of the earlier thinking, so that later requests leave it out too.
	Restart bool `json:"restart,omitzero"`
}

func layoutOf(reply *transcript.Reply, format string) layout {
	var stored layout
	if reply.Format != format || reply.Opaque == nil || wire.Decode(reply.Opaque, &stored) != nil {
		return layout{}
	}
	return stored
}

// replay returns a reply's blocks in the order of stored. With none stored, that is the text and then the calls.
func replay(reply *transcript.Reply, stored []Block) []Block {
	text, calls, length := reply.Text, reply.Calls, 0
	for _, block := range stored {
		length += block.Length
	}
	whole := length != len(text) // a secret was redacted from it
	list := make([]Block, 0, max(len(stored), 1+len(calls)))
	for _, block := range stored {
		switch {
		case block.Kind == Text && (whole || block.Length < 0 || block.Length > len(text)):
			block.Text, text = text, ""
		case block.Kind == Text:
			block.Text, text = text[:block.Length], text[block.Length:]
		case block.Kind == Call && len(calls) == 0:
			continue
		case block.Kind == Call:
			block.Call, calls = calls[0], calls[1:]
		}
		list = append(list, block)
	}
	if text != "" {
		list = append(list, Block{Kind: Text, Text: text})
	}
	for _, call := range calls {
		list = append(list, Block{Kind: Call, Call: call})
	}
	return list
}

// A Draft is a reply that is being received.
type Draft struct {
	Model  string
	Finish transcript.Finish
	Usage  transcript.Usage
	// Done is set once the provider has said that the reply is over.
	Done bool

	stream  func(model.Delta)
	pieces  []*Piece
	byPlace map[place]*Piece
}

type place struct {
	index int
	kind  Kind
}

// A Piece is a block that is being received.
type Piece struct {
	id, name           string // of a call
	kind               Kind
	content, signature strings.Builder
	stream             func(model.Delta)
}

// Open starts a block, even at an index that the provider has used before.
func (d *Draft) Open(index int, kind Kind) *Piece {
	piece := &Piece{kind: kind, stream: d.stream}
	d.pieces = append(d.pieces, piece)
	d.byPlace[place{index, kind}] = piece
	return piece
}

// At returns the block that was opened last at index, and opens one if there is none of that kind.
func (d *Draft) At(index int, kind Kind) *Piece {
	if piece := d.byPlace[place{index, kind}]; piece != nil {
		return piece
	}
	return d.Open(index, kind)
}

// OpenCall starts a call.
func (d *Draft) OpenCall(index int, id, name string) *Piece {
	call := d.Open(index, Call)
	call.id, call.name = id, name
	return call
}

// ExtendCall adds to the arguments of the call that is open at index. With none, they are for a tool that the provider runs itself.
func (d *Draft) ExtendCall(index int, arguments string) {
	if call := d.byPlace[place{index, Call}]; call != nil {
		call.Write(arguments)
	}
}

// CloseCall ends the call at index, if there is one.
func (d *Draft) CloseCall(index int) { delete(d.byPlace, place{index, Call}) }

// Write adds to the block's text, thinking or arguments.
func (p *Piece) Write(text string) *Piece {
	p.content.WriteString(text)
	switch {
	case text == "":
	case p.kind == Text:
		p.stream(model.Delta{Text: text})
	case p.kind == Thinking:
		p.stream(model.Delta{Reasoning: text})
	}
	return p
}

// Sign adds to the block's signature.
func (p *Piece) Sign(signature string) { p.signature.WriteString(signature) }

func (d *Draft) reply(format string, restart bool) *transcript.Reply {
	reply := &transcript.Reply{Model: d.Model, Finish: d.Finish, Usage: d.Usage}
	var text, reasoning []string
	stored := layout{Restart: restart}
	for _, piece := range d.pieces {
		block, content := Block{Kind: piece.kind, Signature: piece.signature.String()}, piece.content.String()
		switch piece.kind {
		case Text:
			text, block.Length = append(text, content), len(content)
		case Thinking:
			reasoning, block.Thought = append(reasoning, content), content
		case Call:
			reply.Calls = append(reply.Calls, transcript.Call{ID: piece.id, Name: piece.name, Arguments: content})
		}
		stored.Blocks = append(stored.Blocks, block)
	}
	reply.Text, reply.Reasoning = strings.Join(text, ""), strings.Join(reasoning, "")
	if restart || slices.ContainsFunc(stored.Blocks, func(b Block) bool { return b.Signature != "" || b.Thought != "" }) {
		reply.Format, reply.Opaque = format, wire.Marshal(stored)
	}
	return reply
}

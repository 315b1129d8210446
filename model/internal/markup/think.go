package markup

import (
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

const openThink, closeThink = "<think>", "</think>"

// moveThinking moves a leading <think> block from a reply's text to its reasoning. Tags further on are the answer's own.
func moveThinking(reply *transcript.Reply) {
	rest, opened := strings.CutPrefix(trimLeft(reply.Text), openThink)
	thought, answer, _ := strings.Cut(rest, closeThink)
	// Some templates write the opening tag themselves, at the end of the prompt.
	prefilled := strings.HasSuffix(thought, "\n") && strings.HasPrefix(answer, "\n\n") && !strings.Contains(thought, openThink) && !strings.Contains(thought, fence)
	if opened || prefilled {
		reply.Text, reply.Reasoning = trimLeft(answer), reply.Reasoning+strings.Trim(thought, space)
	}
}

// A thinkSplitter is moveThinking for a stream, in which a tag can be cut anywhere.
type thinkSplitter struct {
	stream func(model.Delta)
	stage  stage
	held   string
}

type stage int

const (
	starting stage = iota
	thinking
	afterThinking
	answering
)

func (s *thinkSplitter) add(delta model.Delta) {
	text := s.held + delta.Text
	s.held = ""
	if s.stage == starting {
		rest, opened := strings.CutPrefix(trimLeft(text), openThink)
		switch {
		case opened:
			s.stage, text = thinking, rest
		case strings.HasPrefix(openThink, rest) && len(text) < maxHeld:
			s.held, text = text, ""
		default:
			s.stage = answering
		}
	}
	if s.stage == thinking {
		thought, rest, closed := strings.Cut(text, closeThink)
		if closed {
			s.stage = afterThinking
		} else if i := strings.LastIndexByte(thought, '<'); i >= 0 && strings.HasPrefix(closeThink, thought[i:]) {
			thought, s.held = thought[:i], thought[i:]
		}
		delta.Reasoning, text = delta.Reasoning+thought, rest
	}
	if s.stage == afterThinking {
		text = trimLeft(text)
		if text != "" {
			s.stage = answering
		}
	}
	delta.Text = text
	s.stream(delta)
}

func (s *thinkSplitter) flush() {
	if s.stage == thinking {
		s.stream(model.Delta{Reasoning: s.held})
	} else {
		s.stream(model.Delta{Text: s.held})
	}
}

// Package markup deals with a model's own markup, where the server has failed to parse it and passes it on as text or drops it.
package markup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// A fault is a way in which a call fails to arrive as one.
type fault struct {
	notice, correction string
	err                error
}

var (
	printed = &fault{
		notice: "the model wrote a tool call as text, so it is asked again",
		correction: "[Your last reply was a tool call written as text, so nothing ran. " +
			"Make the call through the tool-calling interface, or else answer in words.]",
		err: model.ErrPrintedCall,
	}
	dropped = &fault{
		notice: "the server dropped the model's reply, so it is asked again",
		correction: "[Your last reply could not be parsed, so nothing ran. " +
			"Call an offered tool with valid arguments, or else answer in words.]",
		err: model.ErrDroppedCall,
	}
)

// Guard returns a model in whose replies a leading <think> block is reasoning. A reply that is only a call printed
// as text, or one that the server dropped, is neither streamed nor returned: the model is told and asked once more,
// and then the error is model.ErrPrintedCall or model.ErrDroppedCall.
func Guard(next model.Model) model.Model { return guard{next} }

type guard struct{ next model.Model }

func (g guard) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	first, fault, err := g.ask(ctx, request, stream)
	if fault == nil {
		return first, err
	}
	if request.Notify != nil {
		request.Notify(model.Notice{Text: fault.notice})
	}
	again := *request
	// Providers refuse an empty message, and some templates two of the user's in a row.
	again.Messages = append(slices.Clip(request.Messages),
		&model.Message{Reply: &transcript.Reply{Text: cmp.Or(first.Text, "…")}}, &model.Message{User: transcript.Text(fault.correction)})
	second, fault, err := g.ask(ctx, &again, stream)
	if err != nil {
		return nil, err
	}
	if fault != nil {
		return nil, fault.err
	}
	second.Usage = second.Usage.Plus(first.Usage)
	return second, nil
}

func (g guard) ask(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, *fault, error) {
	gate := callGate{stream: stream, open: request.Tools == nil}
	splitter := thinkSplitter{stream: gate.add}
	reply, err := g.next.Generate(ctx, request, splitter.add)
	if err != nil {
		return nil, nil, err
	}
	splitter.flush()
	moveThinking(reply)
	switch {
	case len(reply.Calls) > 0 || reply.Finish != "":
	case isPrintedCall(reply.Text, request):
		return reply, printed, nil
	case isDroppedCall(reply, request):
		return reply, dropped, nil
	}
	gate.flush()
	return reply, nil, nil
}

// isDroppedCall reports whether the model wrote tokens of which none arrived. Ollama does that to a call that it cannot parse.
func isDroppedCall(reply *transcript.Reply, request *model.Request) bool {
	const emptyReplyTokens = 8 // a reply that is really empty still counts its end markers
	return request.Tools != nil && reply.Text == "" && reply.Reasoning == "" && reply.Usage.Output-reply.Usage.Reasoning > emptyReplyTokens
}

const space = " \t\r\n"

func trimLeft(text string) string { return strings.TrimLeft(text, space) }

// Package markup deals with a model's own markup, where the server has failed to parse it and passes it on as text.
package markup

import (
	"context"
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

const correction = "[Your last reply was a tool call written as text, so nothing ran. " +
	"Make the call through the tool-calling interface, or else answer in words.]"

// Guard returns a model in whose replies a leading <think> block is reasoning. A reply that is only a call
// printed as text is neither streamed nor returned: the model is asked once more, and then the error is model.ErrPrintedCall.
func Guard(next model.Model) model.Model { return guard{next} }

type guard struct{ next model.Model }

func (g guard) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	first, printed, err := g.ask(ctx, request, stream)
	if !printed {
		return first, err
	}
	if request.Notify != nil {
		request.Notify(model.Notice{Text: "the model wrote a tool call as text, so it is asked again"})
	}
	again := *request
	again.Messages = append(slices.Clip(request.Messages),
		&model.Message{Reply: &transcript.Reply{Text: first.Text}}, &model.Message{User: transcript.Text(correction)})
	second, printed, err := g.ask(ctx, &again, stream)
	if err != nil {
		return nil, err
	}
	if printed {
		return nil, model.ErrPrintedCall
	}
	second.Usage = second.Usage.Plus(first.Usage)
	return second, nil
}

func (g guard) ask(ctx context.Context, request *model.Request, stream func(model.Delta)) (reply *transcript.Reply, printed bool, err error) {
	gate := callGate{stream: stream, open: request.Tools == nil}
	splitter := thinkSplitter{stream: gate.add}
	reply, err = g.next.Generate(ctx, request, splitter.add)
	if err != nil {
		return nil, false, err
	}
	splitter.flush()
	moveThinking(reply)
	if len(reply.Calls) == 0 && reply.Finish == "" && isPrintedCall(reply.Text, request) {
		return reply, true, nil
	}
	gate.flush()
	return reply, false, nil
}

const space = " \t\r\n"

func trimLeft(text string) string { return strings.TrimLeft(text, space) }

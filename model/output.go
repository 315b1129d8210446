package model

import (
	"context"
	"sync/atomic"

	"github.com/bridle/bridle/runtime/transcript"
)

// KeepToolsCallable is for servers that may enforce an output schema as a grammar, which leaves the model no
// way to call a tool, so that it makes an answer up. Ollama and llama.cpp do. Given both tools and a schema,
// the returned model also asks without the schema, and prefers the calls that it gets that way. It stops once
// the server has made a call under a schema. grammar says that the server is known to be of this kind.
func KeepToolsCallable(once Model, grammar bool) Model {
	m := &callable{once: once}
	m.grammar.Store(grammar)
	return m
}

type callable struct {
	once             Model
	grammar, trusted atomic.Bool
}

func (m *callable) Generate(ctx context.Context, request *Request, stream func(Delta)) (*transcript.Reply, error) {
	if request.Output == nil || request.Tools == nil || len(request.Tools.Specs) == 0 || m.trusted.Load() {
		return m.once.Generate(ctx, request, stream)
	}
	unbound := *request
	unbound.Output = nil
	var free, bound *transcript.Reply
	var err error
	if m.grammar.Load() {
		free, err = m.once.Generate(ctx, &unbound, func(Delta) {})
		if err != nil || len(free.Calls) > 0 {
			return free, err
		}
	}
	bound, err = m.once.Generate(ctx, request, stream)
	if err != nil {
		return nil, err
	}
	switch {
	case len(bound.Calls) > 0:
		m.trusted.Store(true)
	case free == nil:
		free, err = m.once.Generate(ctx, &unbound, func(Delta) {})
		if retryable(err) || ctx.Err() != nil {
			return free, err
		}
	}
	if free == nil {
		return bound, nil
	}
	chosen := bound
	if len(free.Calls) > 0 {
		m.grammar.Store(true)
		chosen = free
	}
	chosen.Usage = bound.Usage.Plus(free.Usage)
	return chosen, nil
}

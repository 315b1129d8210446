package main

import "slices"

const (
	manyTools    = 500
	manyTurns    = 2000
	manySessions = 10_000
	// summaryEvery leaves 20 turns after the last summary, both of manyTurns and of fewTurns.
	summaryEvery = 60
	fewTurns     = summaryEvery + manyTurns%summaryEvery
	// turnBytes is what a usual turn adds to a chat completions request.
	turnBytes = 2540
)

// wide is the table of Bridle's other paths, small and large.
func wide() table {
	usual := func(s setup) measure { return warm(s, warmTurns, shape{}) }
	each := func(variants func(turns int) []variant, name, title string) []scenario {
		return []scenario{
			{name: name, title: title + ", short session", rounds: 5, variants: variants(1)},
			{name: name + "-200", title: title + ", at turn 200", rounds: 3, variants: variants(storedTurns)},
		}
	}
	protocols := func(turns int) (variants []variant) {
		for _, p := range []protocol{sdkJSONRPC, legacyRPC, rest, overGRPC, frontDoor, taskStore, namedToken, chatAPI, hook} {
			variants = append(variants, variant{title: string(p), measure: usual(setup{protocol: p, turns: turns})})
		}
		return append(variants, variant{title: "JSON-RPC, with an approval", measure: usual(setup{agent: agent{approves: true}, protocol: sdkJSONRPC, turns: turns})})
	}
	adapters := func(turns int) (variants []variant) {
		for i, p := range providers {
			variants = append(variants, variant{title: p.title, measure: usual(setup{agent: agent{provider: i}, turns: turns})})
		}
		return variants
	}
	var (
		long       = setup{turns: manyTurns}
		sameBytes  = setup{turns: 1, past: shape{padding: manyTurns * turnBytes}}
		summarised = func(turns int) setup { return setup{agent: agent{summaryEvery: summaryEvery}, turns: turns} }
		crowded    = setup{agent: agent{tools: manyTools}}
		delegating = setup{agent: agent{delegates: true}}
		huge       = shape{padding: 9e6}
		remote     = setup{inBucket: true, turns: 1000}

		few, many    = &archive{sessions: 100}, &archive{sessions: manySessions}
		manyInBucket = &archive{sessions: manySessions, source: many}
	)
	return table{name: "wide", title: "Other paths, small and large", head: wideHead, scenarios: slices.Concat(
		each(protocols, "protocols", "Warm turn by protocol"),
		each(adapters, "providers", "Warm turn by provider"),
		[]scenario{
			{name: "sizes", title: "Warm turn, new session", rounds: 3, variants: []variant{
				{title: "The usual turn", measure: usual(setup{})},
				{title: "Delegated to a subagent", measure: usual(delegating)},
				{title: "500 tools, behind a search", measure: usual(crowded)},
				{title: "100 tool calls, one a step", measure: warm(setup{}, 3, shape{calls: 100})},
				{title: "100 tool calls in a subagent", measure: warm(delegating, 3, shape{calls: 100})},
			}},
			{name: "large", title: "Warm turn with a 9 MB message", rounds: 3, variants: []variant{
				{title: string(overGRPC), measure: warm(setup{protocol: overGRPC}, 3, huge)},
				{title: string(sdkJSONRPC), measure: warm(setup{protocol: sdkJSONRPC}, 3, huge), maxRatio: 1.3},
				{title: "JSON-RPC, without the SDK's client", measure: warm(setup{}, 3, huge)},
				{title: string(chatAPI), measure: warm(setup{protocol: chatAPI}, 3, huge)},
				{title: string(hook), measure: warm(setup{protocol: hook}, 3, huge)},
			}},
			{name: "flat", title: "Warm turn that sends the model 5 MB", rounds: 3, variants: []variant{
				{title: "After one turn of that size", measure: usual(sameBytes)},
				{title: "After 2,000 turns", measure: usual(long), maxRatio: 1.25},
			}},
			{name: "flat-compacted", title: "Warm turn after a summary and 20 turns", rounds: 5, variants: []variant{
				{title: "At turn 80", measure: usual(summarised(fewTurns))},
				{title: "At turn 2,000", measure: usual(summarised(manyTurns)), maxRatio: 1.25},
			}},
			{name: "starts", title: "Exec to answer", rounds: 11, variants: []variant{
				{title: "80 turns, compacted", measure: fromExec(summarised(fewTurns))},
				{title: "2,000 turns, compacted", measure: fromExec(summarised(manyTurns)), maxRatio: 1.5},
				{title: "2,000 turns, whole", measure: fromExec(long)},
				{title: "New session, 500 tools", measure: fromExec(crowded)},
				{title: "New session, 1,000 named tokens", measure: fromExec(setup{protocol: namedToken})},
			}},
			{name: "actor", title: "Exec to answer under kagent 1.x, with the bundle and the TaskStore", rounds: 21, variants: []variant{
				{title: "First turn", measure: fromExec(setup{protocol: taskStore})},
				{title: "Second turn", measure: fromExec(setup{protocol: taskStore, turns: 1})},
				{title: "At turn 200", measure: fromExec(setup{protocol: taskStore, turns: storedTurns})},
			}},
			{name: "s3", title: "S3, 20 ms away", rounds: 5, variants: []variant{
				{title: "Warm turn, short session", measure: usual(setup{inBucket: true, turns: 1}), maxTrips: 3},
				{title: "Warm turn at turn 1,000", measure: usual(remote), maxTrips: 3},
				{title: "Warm turn, new session", measure: usual(setup{inBucket: true, unnamed: true}), maxTrips: 3},
				{title: "Warm turn, new session with the client's id", measure: usual(setup{inBucket: true})},
				{title: "Exec to the first model call, 1,000 turns", measure: untilModel(remote), maxTrips: 4},
				{title: "Exec to answer, 1,000 turns", measure: fromExec(remote)},
				{title: "Exec to answer, new session", measure: fromExec(setup{inBucket: true})},
			}},
			{name: "run", title: "`run`, exec to exit", rounds: 7, variants: []variant{
				{title: "New session", measure: oneShot(0, shape{})},
				{title: "2,000 turns", measure: oneShot(manyTurns, shape{})},
				{title: "A 9 MB message", measure: oneShot(0, huge)},
			}},
			{name: "check", title: "`check --offline`", rounds: 5, variants: []variant{
				{title: "5 agents", measure: checkOffline(5)},
				{title: "500 agents", measure: checkOffline(500), maxMilliseconds: 1000},
			}},
			{name: "test", title: "`test --replay`", rounds: 5, variants: []variant{
				{title: "1 test", measure: replay(1)},
				{title: "200 tests", measure: replay(200), maxMilliseconds: 2000},
			}},
			{name: "list", title: "Listing a directory", rounds: 3, variants: []variant{
				{title: "`session list`, 100 sessions", measure: few.sessionList(few.sessions)},
				{title: "`session list`, 10,000 sessions", measure: many.sessionList(manySessions)},
				{title: "`session list`, the latest 20 of them", measure: many.sessionList(20)},
				{title: "`ListTasks`, 100 sessions", measure: few.listTasks(0)},
				{title: "`ListTasks`, 10,000 sessions", measure: many.listTasks(0)},
			}},
			{name: "list-s3", title: "Listing 10,000 sessions in S3, 20 ms away", rounds: 5, variants: []variant{
				{title: "`session list`, the latest 50", measure: manyInBucket.sessionList(pageSize), maxMilliseconds: 500},
				{title: "`ListTasks`", measure: manyInBucket.listTasks(0), maxMilliseconds: 500},
				{title: "The playground's list", measure: manyInBucket.playground(), maxMilliseconds: 500},
			}},
		},
	)}
}

package runtime_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var (
	errCacheFull = &model.ProviderError{Status: 500, Message: "Context size has been exceeded."}
	errSpendCap  = &model.ProviderError{Status: 400, Message: "You have reached your specified API usage limits."}
	errBadSchema = &model.ProviderError{Status: 400, Message: "tools.0.input_schema: JSON schema is invalid"}
	errTooLarge  = &model.ProviderError{Status: 429, Message: "Request too large on tokens per min (TPM). The input or output tokens must be reduced."}
	errOutage    = &model.ProviderError{Status: 503, Message: "Overloaded"}
)

// givenUp counts the entries that hide or summarise something.
func (w *world) givenUp() (count int) {
	for _, entry := range must(w.session().Entries(w.t.Context())) {
		if entry.Summary != nil || entry.Trimmed != nil {
			count++
		}
	}
	return count
}

var longResult = strings.Repeat("z", 10_000)

// fetching calls a tool once for each message, and also writes summaries.
func fetching(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
	if r.System == "" || len(r.Results()) > 0 {
		return scripted.Say("done"), nil
	}
	return scripted.Call("fetch", "{}"), nil
}

// The errors begin and end at any request, also halfway through shrinking.
func TestErrorsThatPassCostNoHistory(t *testing.T) {
	kinds := []error{errCacheFull, errCacheFull, errBadSchema, errBadSchema, errTooLarge, errSpendCap, errOutage}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			healthy, failing := 2+random.IntN(4), 1+random.IntN(1<<random.IntN(7))
			w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
				healthy--
				if healthy < 0 && failing > 0 {
					failing--
					return nil, kinds[random.IntN(len(kinds))]
				}
				return fetching(ctx, r)
			}), testmcp.Fixed("fetch", longResult))
			s := w.session()
			var sent []string
			for failing > 0 {
				sent = append(sent, fmt.Sprintf("<message %d>", len(sent)))
				must(w.try(s, say(sent[len(sent)-1])))
			}
			w.complete(w.session(), "last")
			equal(t, w.givenUp(), 0)
			seen := w.lastRequest()
			contains(t, seen.Text(), sent...)
			equal(t, strings.Count(seen.Text(), longResult), len(w.mcp.Calls()))
			checkPairs(t, seen)
		})
	}
}

func TestAnOutageACapOrABadSettingReachesTheFallback(t *testing.T) {
	for name, refuses := range map[string]func(*scripted.Request) error{
		"a full shared cache": func(*scripted.Request) error { return errCacheFull },
		"a cap after a tool ran": func(r *scripted.Request) error {
			if len(r.Results()) > 0 {
				return errSpendCap
			}
			return nil
		},
		"a schema, which the summariser is not sent": func(r *scripted.Request) error {
			if r.Tools != nil {
				return errBadSchema
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, scripted.New(fetching), testmcp.Fixed("fetch", longResult))
			w.complete(w.session(), "first")
			w.model = scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
				if err := refuses(r); err != nil {
					return nil, err
				}
				return fetching(ctx, r)
			})
			w.send(w.session(), say("second"), transcript.Failed)
			w.send(w.session(), say("third"), transcript.Failed)
			w.opts.Fallback = scripted.New(fetching)
			w.complete(w.session(), "fourth")
			equal(t, w.givenUp(), 0)
			w.model = scripted.New(fetching)
			w.complete(w.session(), "fifth")
			contains(t, w.lastRequest().Text(), "first", "second", "third", "fourth")
			equal(t, strings.Count(w.lastRequest().Text(), longResult), len(w.mcp.Calls()))
		})
	}
}

func TestOnlyWhatIsRefusedIsLeftOut(t *testing.T) {
	down := false
	w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		switch {
		case down:
			return nil, errOutage
		case strings.Contains(r.Text(), "poison"):
			return nil, fmt.Errorf("unsupported content: %w", model.ErrRejected)
		case r.Prompt() == "fetch" && len(r.Results()) == 0:
			return scripted.Call("bad", "{}", "good", "{}"), nil
		}
		return echoPrompt(ctx, r)
	}), testmcp.Fixed("bad", "poison"), testmcp.Fixed("good", "harmless"))
	w.complete(w.session(), "first")
	w.fail(w.session(), "poison", transcript.ReasonRejected, "unsupported content")
	down = true
	w.fail(w.session(), "in the outage", transcript.ReasonModel)
	equal(t, w.givenUp(), 0)
	down = false
	for _, text := range []string{"next", "fetch", "last"} {
		w.complete(w.session(), text)
	}
	contains(t, w.lastRequest().Text(), "re: first", "A message is left out", "in the outage", "Its result is left out", "harmless")
	equal(t, w.givenUp(), 2)
	checkPairs(t, w.lastRequest())
}

func TestARequestTooLargeForAMinuteIsShrunk(t *testing.T) {
	w := longHistory(t, nil)
	w.model = refusing(5000, errTooLarge, "THE GIST")
	w.complete(w.session(), "second")
	equal(t, w.givenUp(), 1)
}

func TestAWindowThatFillsDuringTheReply(t *testing.T) {
	w := longHistory(t, nil)
	w.model = scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		reply := scripted.Say("whole")
		if len(r.Text()) > 5000 || r.Prompt() == "endless" {
			reply.Text, reply.Finish = "cut", transcript.FinishWindowFull
		}
		return reply, nil
	})
	w.fail(w.session(), "endless", transcript.ReasonRejected, "the window filled during the reply", "num_ctx")
	equal(t, w.givenUp(), 0)
	equal(t, w.complete(w.session(), "second").Answer(), "whole")
	equal(t, w.givenUp(), 1)
	lacks(t, w.lastRequest().Text(), "cut")
}

func TestArgumentsAreRepairedBeforeTheApproval(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", `"{\"text\":\"3\"}"`)), testmcp.Echo("echo"))
	w.config.HTTPTools[0].Approval.All = true
	request := w.send(w.session(), say("go"), transcript.Waiting).Asked().Requests[0]
	equal(t, request.Call.Arguments, `{"text":"3"}`)
	in := say("")
	in.Decisions = []transcript.Decision{{ID: request.ID, Approved: true}}
	w.send(w.session(), in, transcript.Completed)
	equal(t, w.ran(), `echo {"text":"3"}`)
}

func TestStructuredOutputInACodeFence(t *testing.T) {
	for text, want := range map[string]string{
		"```json\n{\"a\": \"```\"}\n```\n":   "{\"a\":\"```\"}",
		"```\n{}\n```":                       "{}",
		"```json\n{}\n```\n```json\n{}\n```": "",
		"```json\n{}":                        "",
	} {
		w := newWorld(t, scripted.Replies(scripted.Say(text)))
		w.config.Output = &revision.Output{JSONSchema: []byte(`{"type":"object"}`)}
		equal(t, must(w.try(w.session(), say("go"))).Answer(), want)
	}
}

func TestAnAgentWithoutToolsIsNotOfferedTheReader(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	w.complete(w.session(), "hi")
	equal(t, slices.Contains(w.lastRequest().ToolNames(), "read_tool_result"), false)
}

func TestAFailureSaysWhatFailedAndWhatToDo(t *testing.T) {
	const key = "sk-the-key-1234"
	for variable, advice := range map[string]string{
		"OPENAI_API_KEY": "check the key in OPENAI_API_KEY", "BRIDLE_SECRET_LLM_KEY": "check the key in BRIDLE_SECRET_LLM_KEY",
	} {
		w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
			return nil, &model.ProviderError{Status: 401, Message: "Incorrect key " + key + "."}
		}))
		w.config.Model = &revision.Model{
			Type: revision.OpenAI, Model: "m", BaseURL: "http://127.0.0.1:1/v1", APIKey: revision.Reference("BRIDLE_SECRET_LLM_KEY"),
		}
		digest := w.revision().Digest
		w.config.Model.Source.ModelConfig = "ops/llm"
		equal(t, w.revision().Digest, digest)
		w.opts.Env = revision.MapEnv(map[string]string{variable: key})
		equal(t, w.send(w.session(), say("hi"), transcript.Failed).Ended().Message,
			"model m of ModelConfig ops/llm at http://127.0.0.1:1/v1 failed: the provider answered 401: Incorrect key [redacted]; "+advice)
	}
}

package main

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	sessionURLPrefix = "sqlite+aiosqlite:///"
	subagentName     = "specialist"
)

// An agent says how a config differs from the usual one.
type agent struct {
	provider     int // an index of providers
	tools        int
	delegates    bool // a subagent does the work
	relays       bool // and its answer is the turn's
	approves     bool // the client approves each call
	summaryEvery int  // turns
}

// A provider is a wire format of models.
type provider struct {
	title  string
	model  revision.Model
	render func(answer modeltest.Answer, stream bool) modeltest.Response
}

var providers = []provider{
	{"OpenAI chat completions", revision.Model{Type: revision.OpenAI}, chatStream},
	{"OpenAI Responses", revision.Model{Type: revision.OpenAI, APIFormat: "responses"}, providertest.Responses},
	{"Anthropic", revision.Model{Type: revision.Anthropic, APIKey: "unused"}, providertest.Anthropic},
	{"Gemini", revision.Model{Type: revision.Gemini, APIKey: "unused"}, providertest.Gemini},
	{"Bedrock, signed", revision.Model{Type: revision.Bedrock, Region: "eu-west-1", AWSAccessKeyID: "unused", AWSSecretKey: "unused"}, providertest.Bedrock},
	{"Ollama", revision.Model{Type: revision.Ollama, Options: map[string]string{"num_ctx": "32768"}}, providertest.Ollama},
	{"SAP AI Core", revision.Model{Type: revision.SAPAICore, APIKey: "unused"}, providertest.SAP},
}

func (a agent) toolCount() int { return cmp.Or(a.tools, usualTools) }

// offered is how many of the tools a request describes. The model has to search a large catalogue.
func (a agent) offered() int {
	if a.toolCount() == manyTools {
		return 0
	}
	return a.toolCount()
}

// config returns the agent as kagent would compile it.
func (a agent) config(b *backend, dataDir string) *revision.Agent {
	model := providers[a.provider].model
	model.Model, model.BaseURL = "instant", b.url
	config := &revision.Agent{
		Model: &model, Description: "The benchmark's agent.", Instruction: systemPrompt, Stream: true,
		HTTPTools: []revision.MCPServer{{
			Params: revision.MCPParams{URL: b.url + mcpPath(a.toolCount())}, Approval: revision.Approval{All: a.approves},
		}},
	}
	if a.delegates {
		child := *config
		child.Name, config.SubAgents = subagentName, []*revision.Agent{&child}
	}
	if a.summaryEvery > 0 {
		summariser := &revision.Model{Type: revision.OpenAI, Model: "instant", BaseURL: b.url + summariserPath}
		config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{Interval: a.summaryEvery, SummarizerModel: summariser}}
	}
	config.SessionDBURL = sessionURLPrefix + filepath.ToSlash(filepath.Join(dataDir, "sessions.db"))
	return config
}

// A step is one call of the model: the texts of its turn that the request must hold, and the response.
type step struct {
	texts    []string
	response modeltest.Response
	pace     pace
}

// plan returns a turn's steps.
func (a agent) plan(s script) (steps []step) {
	add := func(texts []string, answer modeltest.Answer) {
		answer.Usage = transcript.Usage{Input: 100, Output: 20}
		response := providers[a.provider].render(answer, true)
		atOnce := len(response.Frames)
		if s.pace.chunk > 0 && answer.Calls == nil {
			atOnce = 2 // the role and the first word
		}
		response.Frames = slices.Replace(response.Frames, 0, atOnce, bytes.Join(response.Frames[:atOnce], nil))
		steps = append(steps, step{slices.Clip(texts), response, s.pace})
	}
	question, answer := s.question(), modeltest.Answer{Text: s.pieces()}
	texts := []string{question}
	if a.delegates {
		call := transcript.Call{ID: s.call(-1).ID, Name: subagentName, Arguments: `{"request":"` + question + `"}`}
		add(texts, modeltest.Answer{Calls: []transcript.Call{call}})
	}
	for i := range s.calls {
		add(texts, modeltest.Answer{Calls: []transcript.Call{s.call(i)}})
		texts = append(texts, s.query(), s.result())
	}
	add(texts, answer)
	if a.delegates && !a.relays {
		add([]string{question, question, s.answer()}, answer)
	}
	return steps
}

// chatStream renders a streamed chat completion, with a call's arguments in one piece.
func chatStream(answer modeltest.Answer, _ bool) modeltest.Response {
	const head = `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"instant","choices":[`
	var events []string
	event := func(delta, finish string) {
		events = append(events, head+`{"index":0,"delta":{`+delta+`},"finish_reason":`+finish+"}]}")
	}
	if answer.Calls != nil {
		event(`"role":"assistant","tool_calls":[`+chatCall(answer.Calls[0])+`]`, "null")
		event("", `"tool_calls"`)
	} else {
		event(`"role":"assistant"`, "null")
		for _, piece := range answer.Text {
			event(`"content":"`+piece+`"`, "null")
		}
		event("", `"stop"`)
	}
	return modeltest.Events(append(events, head+`],"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}}`, "[DONE]")...)
}

package prompttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/transcript"
)

const (
	formatVersion     = 1
	maxRecordingBytes = 64 << 20
	recordingSuffix   = ".recording.yaml"
	recordingHeader   = "# What the models and tools said in the tests of this name. \"bridle test\" reads and rewrites it.\n"
)

// A recording is the file beside a test file. It has no times and no random ids, so it changes only with its content.
type recording struct {
	Version int `yaml:"version"`
	// Agents is kept apart, since most tests share it.
	Agents map[text]*recordedAgent `yaml:"agents"`
	Tests  map[text]*recordedTest  `yaml:"tests"`
}

// A recordedAgent is what an agent's model was told.
type recordedAgent struct {
	Path          string `yaml:"subagent,omitempty"`
	recordedModel `yaml:",inline"`
	// Summarizer is empty if the agent's own model summarises.
	Summarizer recordedModel `yaml:"summarizer,omitempty"`
	Prompt     text          `yaml:"prompt"`
	// Instructions are those of its MCP servers, which follow the prompt.
	Instructions text           `yaml:"server_instructions,omitempty"`
	Output       text           `yaml:"output_schema,omitempty"`
	Tools        []recordedTool `yaml:"tools,omitempty"`
	// Missing is the names in allow-lists that no server had.
	Missing []string `yaml:"missing,omitempty"`
	// Sources is member.sources, and Unlisted those of them whose tools no real run has listed.
	Sources  []string `yaml:"sources,omitempty"`
	Unlisted []string `yaml:"unlisted_sources,omitempty"`
}

// A recordedModel is a model that answered. The first release left it out.
type recordedModel struct {
	// Model is PROVIDER/MODEL as the manifests had it, or the name of a fallback that replied.
	Model text `yaml:"model,omitempty"`
	// Settings are those of the model that shape its replies.
	Settings text `yaml:"model_settings,omitempty"`
}

// An origin is the kind of source that a tool has.
type origin string

const (
	fromServer  origin = "mcp"
	fromAgent   origin = "agent"
	fromBuiltin origin = "builtin"
	// fromTest is a tool that only the test file or an allow-list named.
	fromTest origin = "test"
)

type recordedTool struct {
	Name        string `yaml:"name"`
	From        origin `yaml:"from"`
	Description text   `yaml:"description,omitempty"`
	Schema      text   `yaml:"schema,omitempty"`
	// Unasked means that it needed no approval. It counts only where the manifests leave that open.
	Unasked bool `yaml:"unasked,omitempty"`
}

type recordedTest struct {
	AgentKeys []text          `yaml:"agents,flow"`
	Model     text            `yaml:"model,omitempty"` // as the root's server named it
	Turns     []*recordedTurn `yaml:"turns"`
	// Spare is results of real tools that the latest recorded model did not ask for.
	Spare []*recordedCall `yaml:"spare_results,omitempty"`

	agents []*recordedAgent
}

type recordedTurn struct {
	User text `yaml:"user"`
	// AgentKeys names the agents that were told something else in this turn than the test's own say.
	AgentKeys []text          `yaml:"agents,omitempty,flow"`
	Steps     []*recordedStep `yaml:"steps"`
	Verdicts  []verdict       `yaml:"verdicts,omitempty"`

	agents []*recordedAgent
}

// A recordedStep is a note for the model, a summary, a model's failure or, failing those, a reply.
type recordedStep struct {
	// By is the subagent that the conversation had been transferred to.
	By      string            `yaml:"by,omitempty"`
	Note    text              `yaml:"note,omitempty"`
	Summary text              `yaml:"summary,omitempty"`
	Error   text              `yaml:"error,omitempty"`
	Text    text              `yaml:"text,omitempty"`
	Finish  transcript.Finish `yaml:"finish,omitempty"`
	Tokens  []int             `yaml:"tokens,omitempty,flow"` // input and output
	Calls   []*recordedCall   `yaml:"calls,omitempty"`
}

type recordedCall struct {
	Name text `yaml:"name"`
	Args text `yaml:"args"`
	// ID is set only if a later call reads more of this one's result.
	ID text `yaml:"id,omitempty"`
	// Via is set for a search of the catalogue, and for a call that the model made through call_tool.
	Via string `yaml:"via,omitempty"`
	// Relayed means that the subagent's answer became the caller's, whose model was not asked again.
	Relayed bool `yaml:"relayed,omitempty"`
	// Status is empty for a subagent, and for a call that got no result.
	Status transcript.Status `yaml:"status,omitempty"`
	// Made means that the result came from the test file or the runtime, and from no real tool.
	Made   bool            `yaml:"made,omitempty"`
	Result text            `yaml:"result,omitempty"`
	Parts  []part          `yaml:"parts,omitempty"` // in place of Result, for more than one text
	Steps  []*recordedStep `yaml:"steps,omitempty"`
}

func (s *recordedStep) usage() transcript.Usage {
	if len(s.Tokens) != 2 {
		return transcript.Usage{}
	}
	return transcript.Usage{Input: s.Tokens[0], Output: s.Tokens[1]}
}

func (c *recordedCall) arguments() map[string]any {
	return argumentsOf(transcript.Call{Arguments: string(c.Args)})
}

// fromTool reports whether the result is one that a real tool gave.
func (c *recordedCall) fromTool() bool { return c.Status != "" && !c.Made }

// stopped reports whether the recorded turn was stopped at the call.
func (c *recordedCall) stopped() bool {
	return c.Status == transcript.StatusCanceled || c.Status == transcript.StatusInterrupted
}

func (c *recordedCall) result() transcript.Result {
	return transcript.Result{Status: c.Status, Parts: joinParts(c.Result, c.Parts)}
}

// eachCall visits the calls of steps, and those of subagents. agent is the caller's path.
func eachCall(steps []*recordedStep, agent string, visit func(agent string, call *recordedCall)) {
	for _, step := range steps {
		agent := cmp.Or(step.By, agent)
		for _, call := range step.Calls {
			visit(agent, call)
			eachCall(call.Steps, strings.TrimPrefix(agent+"/"+string(call.Name), "/"), visit)
		}
	}
}

func agentAt(agents []*recordedAgent, path string) *recordedAgent {
	if i := slices.IndexFunc(agents, func(a *recordedAgent) bool { return a.Path == path }); i >= 0 {
		return agents[i]
	}
	return nil
}

var errRecordingSize = fmt.Errorf("the recording is larger than the limit of %d MiB", maxRecordingBytes>>20)

package adk_test

import (
	"context"
	"fmt"
	"iter"
	"log"

	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/agent/llmagent"
	"google.golang.org/adk/v2/agent/workflowagents/sequentialagent"
	adkmodel "google.golang.org/adk/v2/model"
	"google.golang.org/adk/v2/runner"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool/functiontool"
	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/adk"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// callOnce stands in for an ADK model such as Gemini. It makes one call, if it has one, and then repeats what it was last sent.
type callOnce struct {
	tool      string
	arguments map[string]any
}

func (callOnce) Name() string { return "call-once" }

func (m callOnce) GenerateContent(_ context.Context, request *adkmodel.LLMRequest, _ bool) iter.Seq2[*adkmodel.LLMResponse, error] {
	parts := request.Contents[len(request.Contents)-1].Parts
	last := parts[len(parts)-1]
	reply := genai.NewContentFromText("I read: "+last.Text, genai.RoleModel)
	if last.FunctionResponse != nil {
		reply = genai.NewContentFromText(fmt.Sprint(last.FunctionResponse.Response), genai.RoleModel)
	} else if m.tool != "" {
		reply = genai.NewContentFromFunctionCall(m.tool, m.arguments, genai.RoleModel)
	}
	return func(yield func(*adkmodel.LLMResponse, error) bool) { yield(&adkmodel.LLMResponse{Content: reply}, nil) }
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

var helper = must(revision.New("demo", "helper", &revision.Agent{Model: &revision.Model{Type: revision.Ollama, Model: "any"}}, nil))

// newRuntime returns a Bridle whose agents have an ADK model and more tools.
func newRuntime(store snapshot.Store, llm adkmodel.LLM, sources ...toolbridge.Source) *runtime.Runtime {
	bridge := toolbridge.New(&toolbridge.Options{Sources: func(*revision.Agent) []toolbridge.Source { return sources }})
	return runtime.New(store, &runtime.Options{
		Models: func(*revision.Model) (model.Model, error) { return adk.Model(llm), nil },
		Tools:  bridge.Toolbox,
	})
}

func send(rt *runtime.Runtime, in runtime.Input) *transcript.Turn {
	return must(runtime.Collect(rt.Session(runtime.Ref{Agent: helper.ID(), ID: "chat"}).Turn(context.Background(), helper, in)))
}

// A Bridle agent with an ADK model and an ADK tool. The tool's confirmation is given to a second runtime, as after a restart.
func Example() {
	type pod struct {
		Name string `json:"name"`
	}
	restart := must(functiontool.New(functiontool.Config{Name: "restart", Description: "Restarts a pod.", RequireConfirmation: true},
		func(_ agent.Context, p pod) (string, error) { return "restarted " + p.Name, nil }))
	tools := must(adk.Tools(restart))
	store, llm := snapshot.Memory(), callOnce{"restart", map[string]any{"name": "web"}}

	turn := send(newRuntime(store, llm, tools), runtime.Input{Parts: transcript.Text("Restart web.")})
	request := turn.Asked().Requests[0]
	fmt.Println(turn.State(), request.Call.Name, request.Call.Arguments)

	turn = send(newRuntime(store, llm, tools), runtime.Input{Decisions: []transcript.Decision{{ID: request.ID, Approved: true}}})
	fmt.Println(turn.State(), turn.Answer())
	// Output:
	// waiting restart {"name":"web"}
	// completed map[result:restarted web]
}

func ExampleAgentTool() {
	store := snapshot.Memory()
	expert := must(llmagent.New(llmagent.Config{Name: "expert", Description: "Knows the cluster.", Model: callOnce{}}))
	tool := must(adk.AgentTool(runner.Config{AppName: "experts", Agent: expert, SessionService: adk.SessionService(store)}))

	rt := newRuntime(store, callOnce{"expert", map[string]any{"request": "Why?"}}, tool)
	fmt.Println(send(rt, runtime.Input{Parts: transcript.Text("Ask the expert.")}).Answer())
	// Output: map[result:I read: Why?]
}

func ExampleAgent() {
	store := snapshot.Memory()
	drafter := must(llmagent.New(llmagent.Config{Name: "drafter", Model: callOnce{}}))
	durable := must(adk.Agent(newRuntime(store, callOnce{}), helper))
	steps := must(sequentialagent.New(sequentialagent.Config{AgentConfig: agent.Config{Name: "steps", SubAgents: []agent.Agent{drafter, durable}}}))

	r := must(runner.New(runner.Config{AppName: "demo", Agent: steps, SessionService: adk.SessionService(store), AutoCreateSession: true}))
	for event, err := range r.Run(context.Background(), "user", "chat", genai.NewContentFromText("Hello", genai.RoleUser), agent.RunConfig{}) {
		fmt.Println(must(event, err).Author, "|", event.Content.Parts[0].Text)
	}
	// Output:
	// drafter | I read: Hello
	// helper | I read: The agent drafter answered: I read: Hello
}

func ExampleSessionService() {
	ctx, sessions := context.Background(), adk.SessionService(snapshot.Memory())
	must(sessions.Create(ctx, &session.CreateRequest{AppName: "demo", UserID: "user", State: map[string]any{"user:shell": "fish"}}))

	second := must(sessions.Create(ctx, &session.CreateRequest{AppName: "demo", UserID: "user"}))
	fmt.Println(must(second.Session.State().Get("user:shell")))
	// Output: fish
}

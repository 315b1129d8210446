// Package adk joins Bridle and Google's Agent Development Kit. The first example gives an ADK tool to a Bridle agent.
//
// Into a Bridle agent go ADK's tools and toolsets ([Tools], [Toolset]), its agents ([AgentTool]) and its models ([Model]).
// Into an ADK program go a Bridle agent, as a durable step ([Agent]), and Bridle's stores ([SessionService]).
package adk

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"google.golang.org/adk/v2/agent"
	adkmodel "google.golang.org/adk/v2/model"
	"google.golang.org/adk/v2/tool"
	"google.golang.org/genai"

	"github.com/bridle/bridle/toolbridge"
)

// Tools returns ADK function tools as a source for toolbridge.Options.Sources. It refuses what toolbridge.FromADK does.
//
// A confirmation that a tool asks for becomes an approval, which can be given after a restart. The tool is then
// called again with the confirmation, as under ADK. Artifacts, memory, lasting state, transfers and escalation are errors.
func Tools(tools ...tool.Tool) (toolbridge.Source, error) {
	for _, t := range tools {
		if _, err := toolbridge.FromADK(t); err != nil {
			return nil, err
		}
	}
	return Toolset(fixedTools(tools)), nil
}

type fixedTools []tool.Tool

func (fixedTools) Name() string                                       { return "tools" }
func (f fixedTools) Tools(agent.ReadonlyContext) ([]tool.Tool, error) { return f, nil }

// Toolset is [Tools] for a toolset, which is asked for its tools on every turn. A tool that cannot be used is left out
// with a warning. Instructions that the toolset or a tool adds to the model's request become a note.
func Toolset(set tool.Toolset) toolbridge.Source { return &toolset{set: set} }

type toolset struct {
	set tool.Toolset

	mu    sync.Mutex
	known map[string]*toolbridge.Tool // the last offer's, by name
}

func (s *toolset) Offer(ctx context.Context, turn *toolbridge.Turn) toolbridge.Offer {
	request := &adkmodel.LLMRequest{}
	toolContext, tools, err := s.list(ctx, turn)
	if err == nil {
		err = processRequest(toolContext, s.set, request)
	}
	if err != nil {
		return toolbridge.Offer{
			Notes:    []string{fmt.Sprintf("The toolset %s is unavailable, so its tools are missing for now.", s.set.Name())},
			Warnings: []string{fmt.Sprintf("ADK toolset %s is unavailable: %v", s.set.Name(), err)},
		}
	}
	var offer toolbridge.Offer
	for _, t := range tools {
		adapted, err := toolbridge.FromADK(t)
		if err == nil {
			err = processRequest(toolContext, t, request)
		}
		if err != nil {
			offer.Warnings = append(offer.Warnings, fmt.Sprintf("%s is left out: %v", t.Name(), err))
			continue
		}
		// A clash gives a tool another name, so an approval is bound to its toolset too.
		adapted.Origin = fmt.Sprintf("adk %q %q", s.set.Name(), t.Name())
		offer.Tools = append(offer.Tools, adapted)
	}
	s.reuse(offer.Tools)
	if request.Config != nil && request.Config.SystemInstruction != nil && turn.Request != "" {
		offer.Notes = []string{textOf(request.Config.SystemInstruction)}
	}
	return offer
}

func (s *toolset) list(ctx context.Context, turn *toolbridge.Turn) (agent.Context, []tool.Tool, error) {
	invocation, err := turn.Invocation(ctx)
	if err != nil {
		return nil, nil, err
	}
	toolContext := agent.NewToolContext(invocation, "", nil, nil)
	tools, err := s.set.Tools(toolContext)
	return toolContext, tools, err
}

func processRequest(ctx agent.Context, toolOrSet any, request *adkmodel.LLMRequest) error {
	processor, ok := toolOrSet.(interface {
		ProcessRequest(agent.Context, *adkmodel.LLMRequest) error
	})
	if !ok {
		return nil
	}
	return processor.ProcessRequest(ctx, request)
}

// textOf joins the text of a content, without thoughts.
func textOf(content *genai.Content) (text string) {
	for _, part := range partsOf(content) {
		if !part.Thought {
			text += part.Text
		}
	}
	return text
}

func partsOf(content *genai.Content) []*genai.Part {
	if content == nil {
		return nil
	}
	return content.Parts
}

// reuse swaps each tool for the last offer's if it is declared alike, as a Source must. A toolset may make other tools
// for each user, so a call goes to the tool that the toolset lists for the call's own turn.
func (s *toolset) reuse(tools []*toolbridge.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := map[string]*toolbridge.Tool{}
	for i, t := range tools {
		name := t.Spec.Name
		if last := s.known[name]; last != nil && reflect.DeepEqual(last.Spec, t.Spec) {
			tools[i] = last
		} else {
			t.Run = func(ctx context.Context, call *toolbridge.Call) toolbridge.Outcome { return s.run(ctx, name, call) }
		}
		known[name] = tools[i]
	}
	s.known = known
}

func (s *toolset) run(ctx context.Context, name string, call *toolbridge.Call) toolbridge.Outcome {
	_, tools, err := s.list(ctx, call.Turn)
	if err != nil {
		return toolbridge.Errorf("%s was not run: %v", name, err)
	}
	i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name() == name })
	if i < 0 {
		return toolbridge.Errorf("%s was not run: the toolset %s no longer has it", name, s.set.Name())
	}
	adapted, err := toolbridge.FromADK(tools[i])
	if err != nil {
		return toolbridge.Errorf("%s was not run: %v", name, err)
	}
	return adapted.Run(ctx, call)
}

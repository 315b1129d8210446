package adk

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool/toolconfirmation"
	"google.golang.org/genai"

	"github.com/bridle/bridle/runtime/transcript"
)

// A pass is one time that ADK's runner goes over a user's message. It starts from the first step each time.
type pass struct {
	request   *genai.Content
	requestID string
	// superseded means that the user has sent another message since.
	superseded bool
	// events is what agents have said in this pass so far.
	events []*session.Event
	// confirmations has the user's latest response to each confirmation, by its id.
	confirmations map[string]*genai.FunctionResponse
}

func passOf(ctx agent.InvocationContext) *pass {
	p := &pass{confirmations: map[string]*genai.FunctionResponse{}}
	begun := false
	for event := range ctx.Session().Events().All() {
		current := event.InvocationID == ctx.InvocationID()
		switch {
		case event.Author != genai.RoleUser:
			if current {
				p.events = append(p.events, event)
			}
		case hasResponse(event.Content):
			p.events = nil
			for _, part := range event.Content.Parts {
				if response := part.FunctionResponse; response != nil && response.Name == toolconfirmation.FunctionCallName {
					p.confirmations[response.ID] = response
				}
			}
		case event.Content == nil:
		case !begun:
			p.request, p.requestID = event.Content, event.ID
		case !current:
			p.superseded = true
		}
		begun = begun || current
	}
	return p
}

func hasResponse(content *genai.Content) bool {
	return slices.ContainsFunc(partsOf(content), func(part *genai.Part) bool { return part.FunctionResponse != nil })
}

// visible reports whether an event is on the way to a branch, and not on a parallel one.
func visible(event *session.Event, branch string) bool {
	return event.Branch == "" || event.Branch == branch || strings.HasPrefix(branch, event.Branch+".")
}

// waits reports whether an earlier step waits for the user.
func (p *pass) waits(branch string) bool {
	return slices.ContainsFunc(p.events, func(event *session.Event) bool {
		onTheWay := visible(event, branch) || branch == "" || strings.HasPrefix(event.Branch, branch+".")
		return onTheWay && slices.ContainsFunc(partsOf(event.Content), func(part *genai.Part) bool {
			return part.FunctionCall != nil && part.FunctionCall.Name == toolconfirmation.FunctionCallName
		})
	})
}

// answersBy counts an agent's finished runs, which tells the rounds of a loop apart.
func (p *pass) answersBy(name, branch string) (count int) {
	for _, event := range p.events {
		if event.Author == name && event.Branch == branch && event.TurnComplete {
			count++
		}
	}
	return count
}

// message returns a workflow node's input, or else the user's message and what others have answered since the agent last ran.
func (p *pass) message(ctx agent.InvocationContext, name string) []transcript.Part {
	parts := fromGenai(p.request)
	if input := ctx.UserContent(); input != nil && !hasResponse(input) && !reflect.DeepEqual(fromGenai(input), parts) {
		return fromGenai(input)
	}
	var others []transcript.Part
	for _, event := range p.events {
		switch text := textOf(event.Content); {
		case event.Author == name:
			others = nil
		case text != "" && event.IsFinalResponse() && (visible(event, ctx.Branch()) || ctx.Branch() == ""):
			others = append(others, transcript.Part{Text: fmt.Sprintf("The agent %s answered: %s", event.Author, text)})
		}
	}
	return append(parts, others...)
}

// decisions returns the user's decisions, and the requests that have no readable one yet.
func (p *pass) decisions(asked *transcript.Asked) (decisions []transcript.Decision, open []transcript.Request) {
	for _, request := range asked.Requests {
		decision, ok := readConfirmation(p.confirmations[request.ID])
		if ok && len(decision.Answers) == len(request.Questions) {
			decisions = append(decisions, decision)
		} else {
			open = append(open, request)
		}
	}
	return decisions, open
}

func readConfirmation(response *genai.FunctionResponse) (transcript.Decision, bool) {
	if response == nil {
		return transcript.Decision{}, false
	}
	data, err := json.Marshal(response.Response)
	if text, ok := response.Response["response"].(string); ok { // as ADK's web client sends it
		data = []byte(text)
	}
	var confirmation struct {
		Confirmed bool `json:"confirmed"`
	}
	if err != nil || json.Unmarshal(data, &confirmation) != nil {
		return transcript.Decision{}, false
	}
	// A payload of another shape holds no answers, and does not spoil an approval.
	var answered struct {
		Payload struct {
			Answers [][]string `json:"answers"`
		} `json:"payload"`
	}
	_ = json.Unmarshal(data, &answered)
	return transcript.Decision{ID: response.ID, Approved: confirmation.Confirmed, Answers: answered.Payload.Answers}, true
}

package toolbridge

import (
	"errors"
	"slices"
	"strings"

	"google.golang.org/adk/v2/agent"

	"github.com/bridle/bridle/runtime/transcript"
)

// AskUserTool is the name of the tool that puts questions to the user.
const AskUserTool = "ask_user"

type askUserCall struct {
	Questions []struct {
		Question string   `json:"question"`
		Choices  []string `json:"choices,omitempty" jsonschema:"Answers to pick from. Leave out for free text."`
		Multiple bool     `json:"multiple,omitempty" jsonschema:"Whether several choices may be picked."`
	} `json:"questions"`
}

func askUser() *Tool {
	return newFunc(AskUserTool, "Ask the user one or more questions and wait for the answers. Use it when you cannot go on without them.",
		runAskUser, AllowMissing())
}

func runAskUser(ctx agent.Context, call askUserCall) (string, error) {
	if confirmation := ctx.ToolConfirmation(); confirmation != nil {
		if answer, ok := confirmation.Payload.(Answer); ok {
			return answered(answer)
		}
	}
	var questions []transcript.Question
	for _, question := range call.Questions {
		questions = append(questions, transcript.Question(question))
	}
	blank := func(q transcript.Question) bool { return strings.TrimSpace(q.Question) == "" }
	if len(questions) == 0 || slices.ContainsFunc(questions, blank) {
		return "", errors.New(`"questions" must list at least one item, each with a "question"`)
	}
	return "", ctx.RequestConfirmation("", questions)
}

func answered(answer Answer) (string, error) {
	type pair struct {
		Question string   `json:"question"`
		Answer   []string `json:"answer"`
	}
	pairs := make([]pair, len(answer.Request.Questions))
	for i, question := range answer.Request.Questions {
		pairs[i].Question = question.Question
		if i < len(answer.Decision.Answers) {
			pairs[i].Answer = answer.Decision.Answers[i]
		}
	}
	text, err := encode(pairs)
	return string(text), err
}

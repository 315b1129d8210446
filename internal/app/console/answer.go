package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

// HowToAnswer shows the commands that answer a waiting turn. Each begins with the given words.
func (p *Printer) HowToAnswer(command []string, waiting *conversation.Outcome) {
	way := func(title string, flags ...string) {
		p.Note("%s:\n  %s", title, Command(slices.Concat(command, flags)...))
	}
	if waiting.NeedsApproval() {
		var approve, reject []string
		for _, request := range waiting.Requests {
			approve, reject = append(approve, "--approve="+request.ID), append(reject, "--reject="+request.ID)
		}
		if waiting.NeedsApprover() {
			p.Note(`Someone other than the requester must approve, with "bridle approvals".`)
		} else {
			way("To approve", approve...)
		}
		way("To reject, with --reason TEXT if you like", reject...)
	} else {
		way("To answer", slices.Repeat([]string{"--answer", "TEXT"}, max(len(waiting.Questions()), 1))...)
	}
}

// Answer returns the decision that gives a waiting turn one answer for each of its questions.
func Answer(waiting *conversation.Outcome, answers []string) ([]transcript.Decision, error) {
	questions := waiting.Questions()
	if len(answers) != len(questions) || len(questions) == 0 {
		return nil, fmt.Errorf("the agent asks %d question(s) and got %d answer(s)", len(questions), len(answers))
	}
	decision := transcript.Decision{ID: waiting.Requests[0].ID}
	for i, question := range questions {
		decision.Answers = append(decision.Answers, choose(question, strings.TrimSpace(answers[i])))
	}
	return []transcript.Decision{decision}, nil
}

// choose reads an answer: the choices that it names by text or number, with commas between them
// if several are allowed, or else the text as it is.
func choose(question transcript.Question, text string) []string {
	picks := []string{text}
	if question.Multiple {
		picks = strings.Split(text, ",")
	}
	for i, pick := range picks {
		picks[i] = choice(question.Choices, strings.TrimSpace(pick))
		if picks[i] == "" {
			return []string{text}
		}
	}
	return picks
}

func choice(choices []string, pick string) string {
	for _, choice := range choices {
		if strings.EqualFold(choice, pick) {
			return choice
		}
	}
	// Among choices that are themselves numbers, "2" would be a guess.
	for _, choice := range choices {
		if _, err := strconv.Atoi(choice); err == nil {
			return ""
		}
	}
	if n, err := strconv.Atoi(pick); err == nil && 1 <= n && n <= len(choices) {
		return choices[n-1]
	}
	return ""
}

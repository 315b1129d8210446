package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

// theRest is what --approve and --reject hold without an id: every call that no other flag names.
const theRest = "all"

// answerFlags answer a waiting turn without a terminal.
type answerFlags struct {
	approve, reject, answers []string
	reason                   string
	cancel                   bool
}

func (a *answerFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&a.approve, "approve", nil, "approve the calls that wait, or just the one with this `ID`, given after =")
	flags.StringArrayVar(&a.reject, "reject", nil, "reject the calls that wait, or just the one with this `ID`, given after =")
	flags.Lookup("approve").NoOptDefVal, flags.Lookup("reject").NoOptDefVal = theRest, theRest
	flags.StringVar(&a.reason, "reason", "", "`text` that tells the agent why a call is rejected")
	flags.StringArrayVar(&a.answers, "answer", nil, "answer the agent's question with this `text`; repeat it for each question")
	flags.BoolVar(&a.cancel, "cancel", false, "end the turn that waits")
}

func (a *answerFlags) decides() bool { return len(a.approve)+len(a.reject) > 0 }

func (a *answerFlags) given() bool {
	return a.decides() || len(a.answers) > 0 || a.cancel || a.reason != ""
}

func (a *answerFlags) check() error {
	switch {
	case a.reason != "" && len(a.reject) == 0:
		return usagef("--reason goes with --reject")
	case a.cancel && (a.decides() || len(a.answers) > 0), a.decides() && len(a.answers) > 0:
		return usagef("give one of: --approve and --reject, --answer, or --cancel")
	case slices.ContainsFunc(a.approve, func(id string) bool { return slices.Contains(a.reject, id) }):
		return usagef("--approve and --reject name the same calls")
	}
	return nil
}

func (a *answerFlags) message(waiting *conversation.Outcome) (message conversation.Message, err error) {
	message.Task = waiting.Task
	switch {
	case waiting.NeedsApproval() && !a.decides():
		err = errors.New("the turn waits for an approval, which --answer cannot give")
	case waiting.NeedsApproval():
		message.Decisions, err = a.decisions(waiting.Requests)
	case a.decides():
		err = errors.New("the turn waits for an answer, not for an approval")
	case len(waiting.Requests) == 0:
		message.Text = strings.Join(a.answers, "\n")
	default:
		message.Decisions, err = console.Answer(waiting, a.answers)
	}
	return message, err
}

func (a *answerFlags) decisions(requests []transcript.Request) ([]transcript.Decision, error) {
	for _, id := range slices.Concat(a.approve, a.reject) {
		if id != theRest && !slices.ContainsFunc(requests, func(r transcript.Request) bool { return r.ID == id }) {
			return nil, fmt.Errorf("no call with the id %q waits", id)
		}
	}
	var decisions []transcript.Decision
	for _, request := range requests {
		approved, rejected := slices.Contains(a.approve, request.ID), slices.Contains(a.reject, request.ID)
		if !approved && !rejected {
			approved, rejected = slices.Contains(a.approve, theRest), slices.Contains(a.reject, theRest)
		}
		switch {
		case approved:
			decisions = append(decisions, transcript.Decision{ID: request.ID, Approved: true})
		case rejected:
			decisions = append(decisions, transcript.Decision{ID: request.ID, Reason: a.reason})
		default:
			return nil, fmt.Errorf("the call to %s (id %q) needs a decision too", request.Call.Name, request.ID)
		}
	}
	return decisions, nil
}

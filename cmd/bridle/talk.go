package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

// besideTask bounds the wait for piped input when --task is given too, since a script may leave its stdin open and unused.
var besideTask = console.Patience{First: 3 * time.Second, Next: 10 * time.Second, Command: 2 * time.Minute}

var errNothingWaits = errors.New("nothing waits for an answer in that session")

// A talk is what run and invoke share: one turn or a chat, in a terminal or a script.
type talk struct {
	task, session, user string
	asJSON, quiet       bool
	stream              bool
	answers             answerFlags
	// finish says to carry on with the session's interrupted turn first.
	finish bool

	with conversation.Conversation
	// command returns the command line that goes on with the session that an outcome is of.
	command  func(*conversation.Outcome) []string
	printer  *console.Printer
	prompter *console.Prompter // nil when nobody is at a terminal
	// terminated says that SIGTERM came during a turn. Unlike Ctrl-C, it ends a chat too.
	terminated bool
	// warnings are those since the last outcome was reported.
	warnings []string
	// cameLate is set once standard input has been given up on.
	cameLate func() bool
}

func (t *talk) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&t.task, "task", "t", "", "send this `text` and what is piped in, and exit; \"-\" sends only that")
	flags.StringVarP(&t.session, "session", "s", "", "the session's `id`: a new one starts a session, and a known one resumes it")
	flags.StringVar(&t.user, "user", "", "act as the user with this `name`")
	flags.BoolVarP(&t.quiet, "quiet", "q", false, "do not show tool calls")
	flags.BoolVar(&t.stream, "stream", false, "print text as it comes (the default at a terminal)")
	addOutputFlag(command, &t.asJSON)
	t.answers.add(flags)
}

// check refuses flags that contradict each other, and reads a piped message. stdinTaken says that -f has read it.
func (t *talk) check(command *cobra.Command, stdinTaken bool) error {
	atTerminal := console.IsTerminal(os.Stdin, os.Stderr)
	if !command.Flags().Changed("stream") {
		t.stream = console.IsTerminal(os.Stdout)
	}
	t.printer = &console.Printer{Out: os.Stdout, Err: os.Stderr, Stream: t.stream && !t.asJSON, Quiet: t.quiet}
	if atTerminal {
		t.prompter = console.NewPrompter(os.Stdin, os.Stderr)
	}
	hasTask := command.Flags().Changed("task")
	switch {
	case t.finish && (hasTask || t.answers.given()):
		return usagef("--finish sends no message or answer: finish the turn first")
	case t.finish:
		return nil
	case t.answers.given() && hasTask:
		return usagef("--task cannot go with --approve, --reject, --answer or --cancel: answer first, then send the next message")
	case t.answers.given():
		return t.answers.check()
	case !hasTask && atTerminal:
		return nil
	case hasTask && t.task != "-":
		if !stdinTaken && !console.IsTerminal(os.Stdin) {
			if err := t.addPiped(besideTask); err != nil {
				return err
			}
		}
	case stdinTaken:
		return usagef("standard input holds the manifests, so give the message with --task TEXT")
	default:
		t.task = ""
		if err := t.addPiped(console.Patience{}); err != nil {
			return err
		}
	}
	if strings.TrimSpace(t.task) == "" {
		return usagef("there is no message: pass --task TEXT, pipe one in, or run at a terminal to chat")
	}
	return nil
}

// addPiped adds standard input to the message.
func (t *talk) addPiped(patience console.Patience) error {
	notice := time.AfterFunc(besideTask.First, func() { fmt.Fprintln(os.Stderr, "Reading standard input until it ends...") })
	text, cameLate, err := console.ReadPiped(os.Stdin, patience)
	notice.Stop()
	t.cameLate = cameLate
	if cameLate != nil {
		t.progress(conversation.Progress{Warning: fmt.Sprintf("standard input is open but silent, so the message has only the %d bytes that came. "+
			"Add </dev/null to skip the wait, or save a slow command's output to a file first", len(text))})
	}
	text = strings.TrimRight(text, "\r\n")
	if t.task != "" && text != "" {
		t.task += "\n\n"
	}
	t.task += text
	return err
}

// progress shows what has happened, and keeps warnings for the outcome.
func (t *talk) progress(progress conversation.Progress) {
	if warning := progress.Warning; warning != "" && !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
	t.printer.Progress(progress)
}

func (t *talk) isChat() bool { return t.task == "" && !t.answers.given() && !t.finish }

func (t *talk) run(ctx context.Context) error {
	waiting, err := t.with.Waiting(ctx)
	if err != nil {
		return err
	}
	if t.isChat() {
		return t.chat(ctx, waiting)
	}
	outcome, err := t.begin(ctx, waiting)
	if err == nil {
		outcome, err = t.askUser(ctx, outcome)
	}
	if err != nil {
		return err
	}
	err = t.conclude(outcome)
	if t.cameLate != nil && t.cameLate() {
		t.printer.Note("bridle: more came on standard input after the message was sent, so the agent did not see it. Save the command's output to a file first")
		return cmp.Or[error](err, exitFailed)
	}
	return err
}

// begin does what the flags say to a session, whose waiting turn may be nil.
func (t *talk) begin(ctx context.Context, waiting *conversation.Outcome) (*conversation.Outcome, error) {
	switch {
	case waiting == nil && t.answers.given():
		return nil, errNothingWaits
	case waiting == nil, t.finish:
		return t.send(ctx, conversation.Message{Text: t.task, Finish: t.finish})
	case t.answers.cancel:
		return t.with.Cancel(ctx, waiting.Task)
	case t.answers.given():
		message, err := t.answers.message(waiting)
		if err != nil {
			t.printer.Requests(waiting.Requests)
			t.printer.HowToAnswer(t.command(waiting), waiting)
			return nil, err
		}
		return t.send(ctx, message)
	case !waiting.NeedsApproval() && len(waiting.Questions()) <= 1:
		return t.send(ctx, conversation.Message{Task: waiting.Task, Text: t.task})
	}
	t.printer.Note("The message was not sent, since the session waits for a decision. --cancel ends the wait.")
	t.prompter = nil
	return waiting, nil
}

// send runs a turn until it ends or waits. Ctrl-C cancels it.
func (t *talk) send(ctx context.Context, message conversation.Message) (*conversation.Outcome, error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	sigterm := make(chan os.Signal, 1)
	signal.Notify(sigterm, syscall.SIGTERM)
	outcome, err := t.with.Send(ctx, message, t.progress)
	signal.Stop(sigterm)
	t.terminated = len(sigterm) > 0
	if err != nil || t.asJSON {
		t.printer.Finish("")
	} else {
		t.printer.Finish(outcome.Answer)
	}
	if err != nil && ctx.Err() != nil {
		t.printer.Note("Canceled.")
		return nil, exitCanceled
	}
	return outcome, err
}

// askUser puts what a turn waits for to the person at the terminal, until the turn ends or they leave it waiting.
func (t *talk) askUser(ctx context.Context, outcome *conversation.Outcome) (_ *conversation.Outcome, err error) {
	for err == nil && outcome.State == transcript.Waiting && t.prompter != nil {
		message := conversation.Message{Task: outcome.Task}
		if len(outcome.Requests) == 0 {
			message.Text, err = t.prompter.ReadSome("Answer: ")
		} else {
			message.Decisions, err = t.prompter.Decide(outcome.Requests)
		}
		if errors.Is(err, io.EOF) {
			return outcome, nil
		} else if err == nil {
			outcome, err = t.send(ctx, message)
		}
	}
	return outcome, err
}

// conclude reports how a turn stands, and returns the exit code for that.
func (t *talk) conclude(outcome *conversation.Outcome) error {
	report := struct {
		*conversation.Outcome
		Warnings []string `json:"warnings,omitzero"`
	}{outcome, t.warnings}
	t.warnings = nil
	if t.asJSON {
		if err := console.JSON(os.Stdout, report); err != nil {
			return err
		}
	}
	switch outcome.State {
	case transcript.Completed:
		return t.printer.Failure()
	case transcript.Waiting:
		t.printer.Requests(outcome.Requests)
		t.printer.HowToAnswer(t.command(outcome), outcome)
		return exitWaiting
	case transcript.Canceled:
		t.printer.Note("Canceled.")
		if t.answers.cancel {
			return nil
		}
		return exitCanceled
	}
	t.printer.Note("bridle: the turn failed: %s%s", outcome.Error, wayOut(outcome.Reason))
	return exitFailed
}

func wayOut(reason transcript.Reason) string {
	variable := map[transcript.Reason]string{
		transcript.ReasonStepBudget: "BRIDLE_MAX_STEPS", transcript.ReasonTokenBudget: "BRIDLE_MAX_TOKENS",
		transcript.ReasonTimeBudget: "BRIDLE_TURN_TIMEOUT", transcript.ReasonRepeat: "BRIDLE_MAX_REPEATS",
	}[reason]
	if variable == "" {
		return ""
	}
	return " (" + variable + " sets the limit)"
}

// chat runs turns until the person leaves. A turn that fails or is canceled does not end it.
func (t *talk) chat(ctx context.Context, outcome *conversation.Outcome) error {
	t.printer.Note("Ctrl-C cancels a turn, and Ctrl-D leaves.")
	if outcome != nil {
		t.printer.Finish(outcome.Answer)
	}
	var last *conversation.Outcome
	for !t.terminated {
		var err error
		if outcome == nil {
			var text string
			text, err = t.prompter.ReadSome("> ")
			if errors.Is(err, io.EOF) || text == "/exit" {
				break
			} else if err != nil {
				return err
			}
			outcome, err = t.send(ctx, conversation.Message{Text: text})
		}
		if err == nil {
			outcome, err = t.askUser(ctx, outcome)
		}
		if err == nil {
			last, err = outcome, t.conclude(outcome)
		}
		if errors.Is(err, exitWaiting) {
			return err
		} else if err != nil && !errors.As(err, new(exitCode)) {
			t.printer.Note("bridle: %v", err)
		}
		outcome = nil
	}
	if last != nil {
		t.printer.Note("To go on later:\n  %s", console.Command(t.command(last)...))
	}
	return nil
}

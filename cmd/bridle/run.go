package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/transcript"
)

func newRun(s *settings) *cobra.Command {
	var src source
	var t talk
	var upgrade, noAsk bool
	command := &cobra.Command{
		Use:   "run",
		Short: "Ask an agent one thing, or chat with it",
		Long: `Run an agent in this process: one turn with --task or a piped message, and else a chat.

When piped, standard output holds only the answer. Tool calls and subagents show on standard error.
Exit codes: 0 answered, 1 failed, 2 bad usage, 3 waiting for an approval or an answer, 130 canceled.`,
		Example: `  bridle run -f agents/ --model ollama/qwen3:8b
  bridle run -f agents/ --agent k8s-agent --session outage --task "Which pods are failing?"
  bridle run -f agents/ --agent k8s-agent --session outage --approve
  kubectl logs checkout-7d9f | bridle run -f agents/ --agent log-reader -o json`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if t.answers.given() && t.session == "" {
				return usagef("say which session is answered with --session ID")
			}
			if t.finish && t.session == "" {
				return usagef("say which session's turn is to be finished with --session ID")
			}
			if err := t.check(command, src.readsStdin()); err != nil {
				return err
			}
			rev, err := src.one(manifest.Run)
			if err != nil {
				return err
			}
			ctx := command.Context()
			h, err := s.newHost(ctx, nil)
			if err != nil {
				return err
			}
			defer h.Close()
			if err := h.Prepare(ctx, rev); err != nil {
				return err
			}
			local := &conversation.Local{Session: h.Session(runtime.Ref{Agent: rev.ID(), ID: t.session, User: t.user}), Revision: rev, Repin: upgrade, NoAsk: noAsk}
			t.with = local
			t.command = func(outcome *conversation.Outcome) []string {
				return slices.Concat(runCommand(command, rev.ID(), outcome), repeatable(command, "store", "user", "output"))
			}
			if err := introduce(ctx, &t, local); err != nil {
				return err
			}
			if err := offerToFinish(ctx, &t, local); err != nil {
				return err
			}
			err = t.run(ctx)
			if errors.Is(err, runtime.ErrNotFound) || errors.Is(err, errNothingWaits) {
				return cmp.Or(checkUser(ctx, h, local.Session.Ref()), err)
			}
			return err
		},
	}
	src.addFlags(command, "the `name` of the agent, if the manifests have several")
	src.addConfigFlag(command)
	s.addHostFlags(command.Flags())
	t.addFlags(command)
	command.Flags().BoolVar(&upgrade, "upgrade", false, "move a session that runs an earlier revision to the current one")
	command.Flags().BoolVar(&noAsk, "no-ask", false, "do not let the agent ask questions, as in a script")
	command.Flags().BoolVar(&t.finish, "finish", false, "carry on with the session's turn that a crash cut short")
	return command
}

// checkUser says why a session is not found. Whoever can run this command can list the store, so it hides nothing.
func checkUser(ctx context.Context, h *host.Host, ref runtime.Ref) error {
	_, info, err := findSession(ctx, h, ref.ID, ref.Agent)
	switch {
	case err != nil || info.User == ref.User:
		return err
	case info.User == "":
		return fmt.Errorf("session %q belongs to no user: leave out --user", ref.ID)
	}
	return fmt.Errorf("session %q belongs to the user %q: name them with --user", ref.ID, info.User)
}

// runCommand returns the run command that goes on from an outcome, with this command's agents.
func runCommand(command *cobra.Command, agent string, outcome *conversation.Outcome) []string {
	return slices.Concat([]string{os.Args[0], "run"},
		repeatable(command, "file", "revision", "filepath", "namespace", "model", "url", "skill", "secrets-dir", "start-servers", "unattended"),
		[]string{"--agent", agent, "--session", outcome.Session})
}

// introduce says what a person would not expect of the session that they are about to use.
func introduce(ctx context.Context, t *talk, local *conversation.Local) error {
	var info runtime.Info
	var err error
	if t.session != "" {
		info, err = local.Session.Info(ctx)
	}
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return err
	}
	switch agent := console.Line(local.Revision.ID()); {
	case !t.isChat():
	case info.Turns > 0:
		t.printer.Note("Resuming the chat with %s after turn %d.", agent, info.Turns)
	default:
		t.printer.Note("Chatting with %s.", agent)
	}
	if current := local.Revision.Digest; info.Revision != "" && info.Revision != current && !local.Repin {
		t.printer.Note("note: the session keeps its earlier revision %.12s, with its prompt and model, and calls only what both allow; --upgrade moves it to %.12s", info.Revision, current)
	}
	return nil
}

// offerToFinish tells of a turn that has lost its process, and carries on with it if the person at the terminal agrees.
func offerToFinish(ctx context.Context, t *talk, local *conversation.Local) error {
	if t.session == "" || t.answers.given() {
		return nil
	}
	cut, err := local.Session.Cut(ctx)
	switch {
	case errors.Is(err, runtime.ErrNotFound):
		return nil
	case err != nil || cut == nil || t.finish:
		return err
	case t.prompter == nil:
		t.printer.Note("note: the last turn was cut short, and this message closes it; --finish would have carried on with it")
		return nil
	}
	t.printer.Note("The last turn was cut short: %s", console.Brief(transcript.Join(cut.Started().Parts), 80))
	answer, err := t.prompter.Read("Finish it? [y/N] ")
	if err != nil || !strings.HasPrefix(strings.ToLower(answer), "y") {
		return err
	}
	outcome, err := t.send(ctx, conversation.Message{Finish: true})
	if err == nil {
		outcome, err = t.askUser(ctx, outcome)
	}
	if err != nil {
		return err
	}
	return t.conclude(outcome)
}

package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/httpx"
)

func newInvoke(s *settings) *cobra.Command {
	var t talk
	var replyTo string
	header := http.Header{}
	command := &cobra.Command{
		Use:   "invoke URL",
		Short: "Talk to any A2A agent",
		Long: `Send a message to the A2A agent at URL, or chat with it. It may be Bridle, kagent or any other.

BRIDLE_TOKEN, if set, is sent as a bearer token. Output and exit codes are those of "bridle run".`,
		Example: `  bridle invoke http://localhost:8080 --task "Why is checkout slow?"
  bridle invoke http://localhost:8083/api/a2a/kagent/k8s-agent/ --session demo --stream --task "List the pods"`,
		Args: arguments("the agent's URL"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := httpURL(args[0]); err != nil {
				return usagef("the agent's address: %w", err)
			}
			if t.answers.given() && replyTo == "" && t.session == "" {
				return usagef("say what is answered with --reply-to ID or --session ID")
			}
			if err := t.check(command, false); err != nil {
				return err
			}
			remote := &conversation.Remote{Client: a2aclient.New(args[0], s.clientOptions(header, t.user)), Session: t.session, Task: replyTo}
			if t.answers.given() && replyTo == "" {
				if err := remote.FindWaiting(command.Context()); err != nil {
					return fmt.Errorf("%w; --reply-to ID names the task", err)
				}
			}
			t.with = remote
			t.command = func(outcome *conversation.Outcome) []string {
				return slices.Concat(invokeCommand(os.Args[0], args[0], outcome), repeatable(command, "user", "output"))
			}
			return t.run(command.Context())
		},
	}
	t.addFlags(command)
	command.Flags().StringVar(&replyTo, "reply-to", "", "the `id` of the waiting task that is being answered")
	addHeaderFlag(command, header)
	return command
}

// invokeCommand returns the command line that goes on from an outcome. It leaves out headers, which can be keys.
func invokeCommand(program, address string, outcome *conversation.Outcome) []string {
	words := []string{program, "invoke", httpx.RedactURL(address), "--session", outcome.Session}
	if !outcome.State.Final() {
		words = append(words, "--reply-to", outcome.Task)
	}
	return words
}

func addHeaderFlag(command *cobra.Command, header http.Header) {
	command.Flags().FuncP("header", "H", "send this `header`, as \"Name: value\"; repeat it for more", func(text string) error {
		name, value, ok := strings.Cut(text, ":")
		if !ok || strings.TrimSpace(name) == "" {
			return errors.New(`want "Name: value"`)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		return nil
	})
}

func (s *settings) clientOptions(header http.Header, user string) *a2aclient.Options {
	if user != "" {
		header.Set(a2awire.HeaderUser, user)
	}
	return &a2aclient.Options{Token: s.host.Serving.Token, Header: header, MaxAnswerBytes: s.host.Bridge.MaxResultBytes}
}

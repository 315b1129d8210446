package main

import (
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/runtime/manifest"
)

func newCompile() *cobra.Command {
	var src source
	command := &cobra.Command{
		Use:   "compile",
		Short: "Print an agent's compiled revision",
		Long: `Compile one agent and print {"digest", "config", "card"}, which --revision reads back.

"config" is kagent's config JSON. It refers to keys and header values by variable, and never holds them.`,
		Example: `  bridle compile -f agents/ --agent k8s-agent > revision.json
  helm template ./chart | bridle compile -f - | jq -r .digest`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			if !src.given() {
				return errNoManifests
			}
			rev, err := src.one(manifest.Inspect)
			if err != nil {
				return err
			}
			return console.JSON(os.Stdout, jsontext.Value(rev.Encode()))
		},
	}
	src.addManifestFlags(command, "the `name` of the agent, if the manifests have several")
	return command
}

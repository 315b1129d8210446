package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/internal/httpx"
)

// repeatable returns the named flags as the command line gave them, for a command that is printed to be run next.
func repeatable(command *cobra.Command, names ...string) []string {
	var words []string
	// The flags have been parsed once without an error. This pass sets none, and sees their text.
	_ = command.Flags().ParseAll(os.Args[1:], func(flag *pflag.Flag, value string) error {
		if name, address, _ := strings.Cut(value, "="); flag.Name == "url" && strings.ContainsAny(address, "@?") {
			value = name + "=" + httpx.RedactURL(address) // the line may end up in a CI log or before an editor's model
		}
		switch {
		case !slices.Contains(names, flag.Name):
		case flag.NoOptDefVal == value && value != "":
			words = append(words, "--"+flag.Name)
		case flag.NoOptDefVal != "":
			words = append(words, "--"+flag.Name+"="+value)
		case flag.Shorthand != "":
			words = append(words, "-"+flag.Shorthand, value)
		default:
			words = append(words, "--"+flag.Name, value)
		}
		return nil
	})
	return words
}

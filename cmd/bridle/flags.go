package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/textx"
)

// A parser reads the text of a flag or a variable. Its error says what is wanted.
type parser func(text string) error

func into[T any](target *T, parse func(string) (T, error)) parser {
	return func(text string) (err error) {
		*target, err = parse(strings.TrimSpace(text))
		return err
	}
}

func anyText(text string) (string, error) { return text, nil }

func commaList(text string) ([]string, error) {
	return strings.Fields(strings.ReplaceAll(text, ",", " ")), nil
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number above 0")
	}
	return n, nil
}

// retries turns none into the negative number that model.Options takes for it.
func retries(text string) (int, error) {
	if text == "0" {
		return -1, nil
	}
	n, err := count(text)
	if err != nil {
		return 0, errors.New("want a whole number, or 0 for none")
	}
	return n, nil
}

func size[T int | int64](text string) (T, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return 0, errors.New("want a size below 2GiB, such as 65536, 512KiB or 10MiB")
	}
	return T(n), nil
}

// duration also takes whole days, which time.ParseDuration does not.
func duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return 0, errors.New("want a time above 0 with its unit, such as 30s, 5m, 12h or 7d")
	}
	return d, nil
}

// boolean gives a pointer, so that false can be told from unset.
func boolean(text string) (*bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return nil, errors.New("want true or false")
	}
	return &value, nil
}

// onOrOff is for a switch that is off unless it is set.
func onOrOff(text string) (bool, error) {
	on, err := boolean(text)
	return err == nil && *on, err
}

func port(text string) (string, error) {
	if _, err := strconv.ParseUint(text, 10, 16); err != nil {
		return "", errors.New("want a port number")
	}
	return text, nil
}

func httpURL(text string) (string, error) {
	if _, err := httpx.ParseURL(text); err != nil {
		return "", err
	}
	return text, nil
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("want %s", strings.Join(choices, " or "))
		}
		return text, nil
	}
}

// addOutputFlag adds -o, which sets asJSON.
func addOutputFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().FuncP("output", "o", "`format` of the output: text or json", func(text string) error {
		format, err := oneOf("text", "json")(text)
		*asJSON = format == "json"
		return err
	})
	complete(command, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func complete(command *cobra.Command, flag string, completion cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(flag, completion) // fails only for a flag that was not just added
}

// plainWords drops what a shell would not take as it is: others choose ids, and completion scripts evaluate them.
func plainWords(words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return console.Command(word) != word })
}

func hideFlags(flags *pflag.FlagSet) { flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true }) }

// withBareSwitches makes help show --quiet, where pflag would show --quiet[=true|false] for a value with IsBoolFlag.
func withBareSwitches(help func(*cobra.Command, []string)) func(*cobra.Command, []string) {
	return func(command *cobra.Command, args []string) {
		for _, flags := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if flag.Value.Type() == "bool" {
					flag.Value = struct{ pflag.Value }{flag.Value}
				}
			})
		}
		help(command, args)
	}
}

// explainFlag adds the nearest real flag to the error for an unknown one.
func explainFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	// The flags of a misspelled subcommand are unknown to its parent.
	if command.HasSubCommands() && command.Flags().NArg() > 0 {
		return subcommandOnly(command, command.Flags().Args())
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return usagef("%w%s", err, textx.Hint("--"+unknown.GetSpecifiedName(), names))
}

func portList(text string) (ports []uint16, err error) {
	words, err := commaList(text)
	for _, word := range words {
		number, err := strconv.ParseUint(word, 10, 16)
		if err != nil {
			return nil, errors.New("want ports from 0 to 65535, with commas between them")
		}
		ports = append(ports, uint16(number))
	}
	return ports, err
}

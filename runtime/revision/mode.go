package revision

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Mode is how a parent uses a subagent. Empty leaves that to the runtime.
type Mode string

const (
	// AsTool makes the subagent a tool, whose answer returns to the parent.
	AsTool Mode = "tool"
	// Transfer hands the conversation over: the subagent answers the user from then on.
	Transfer Mode = "transfer"
)

// ParseMode reads a mode as Bridle, a manifest or a ProtoJSON enum spells it: "tool", "AsTool", "SUB_AGENT_MODE_AS_TOOL".
func ParseMode(text string) (Mode, error) {
	word := strings.ToLower(text)
	if _, value, isEnum := strings.Cut(word, "mode_"); isEnum {
		word = value
	}
	switch strings.ReplaceAll(word, "_", "") {
	case "", "unspecified":
		return "", nil
	case "tool", "astool":
		return AsTool, nil
	case "transfer":
		return Transfer, nil
	}
	return "", errors.New("want tool or transfer")
}

// UnmarshalText reads what ParseMode does.
func (m *Mode) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMode(string(text))
	if err != nil {
		return fmt.Errorf("%.64q is not a subagent's mode: %w", text, err)
	}
	return nil
}

// FillModes gives a mode to each subagent, at every depth, that has none. It is for a resolved config.
func (a *Agent) FillModes(mode Mode) {
	for _, child := range a.SubAgents {
		child.Mode = cmp.Or(child.Mode, mode)
		child.FillModes(mode)
	}
}

// Transfers reports whether a conversation can be transferred to the agent, or by it to a subagent.
func (a *Agent) Transfers() bool {
	return a.Mode == Transfer || slices.ContainsFunc(a.SubAgents, func(child *Agent) bool { return child.Mode == Transfer })
}

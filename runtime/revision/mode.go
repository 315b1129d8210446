package revision

import (
	"errors"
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

// ParseMode reads a mode as Bridle or kagent spells it, in any case.
func ParseMode(text string) (Mode, error) {
	switch strings.ToLower(text) {
	case "tool", "astool":
		return AsTool, nil
	case "transfer":
		return Transfer, nil
	}
	return "", errors.New("want tool or transfer")
}

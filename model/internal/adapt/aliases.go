package adapt

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

var notInAlias = textx.Regexp(`[^a-zA-Z0-9_-]+`)

// alias returns a name that every provider takes. Its hash keeps it apart from every other name, also one in a free-form map.
func alias(name string) string {
	readable := strings.Trim(notInAlias().ReplaceAllString(name, "_"), "_")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.55s_%x", readable, sum[:4])
}

// aliases is a list of tools whose parameters have names that Claude takes.
type aliases struct {
	tools *model.Tools
	// sent and original map the names each way, for each tool that has any alias.
	sent, original map[string]map[string]string
}

func aliasesOf(tools *model.Tools) *aliases {
	a := &aliases{tools: &model.Tools{Optional: tools.Optional}, sent: map[string]map[string]string{}, original: map[string]map[string]string{}}
	for _, spec := range tools.Specs {
		sent, original := map[string]string{}, map[string]string{}
		schema := wire.RenameProperties(wire.RepairSchema(spec.Schema), func(name string) string {
			if wire.IsIdentifier(strings.ReplaceAll(name, ".", "_")) {
				return name
			}
			sent[name], original[alias(name)] = alias(name), name
			return sent[name]
		})
		if len(sent) > 0 {
			a.sent[spec.Name], a.original[spec.Name] = sent, original
			renamed := *spec
			renamed.Schema = schema
			spec = &renamed
		}
		a.tools.Specs = append(a.tools.Specs, spec)
	}
	return a
}

func (d *draft) aliasParameters() bool {
	if d.Tools == nil {
		return false
	}
	a := model.Encoded(d.Tools, "aliases", func() *aliases { return aliasesOf(d.Tools) })
	if len(a.sent) == 0 {
		return false
	}
	d.Tools, d.aliases = a.tools, a
	d.replaceCalls(func(call transcript.Call) transcript.Call {
		call.Arguments = wire.RenameKeys(call.Arguments, a.sent[call.Name])
		return call
	})
	return true
}

// restoreArguments gives a reply's calls the tools' own names of parameters, before anything approves, runs or stores them.
func (d *draft) restoreArguments(reply *transcript.Reply) {
	if d.aliases == nil {
		return
	}
	for i, call := range reply.Calls {
		reply.Calls[i].Arguments = wire.RenameKeys(call.Arguments, d.aliases.original[call.Name])
	}
}

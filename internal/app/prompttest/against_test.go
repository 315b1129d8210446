package prompttest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestAgainstAnotherVersion(t *testing.T) {
	r := newFixture(t)
	r.write(`tools: [{name: count, result: one}]
tests:
- {name: same, user: say hi, expect: {contains: hi}}
- {name: mended, user: mended, expect: {contains: new}}
- {name: rerouted, user: rerouted, expect: {contains: one}}
- {name: added, agent: added, user: say hi, expect: {contains: hi}}
- {name: broken, user: broken, expect: {contains: old}}`)
	r.config.Instruction = "new"
	r.script = func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
		switch prompt := request.Prompt(); {
		case prompt == "mended", prompt == "broken":
			return scripted.Say(request.System), nil
		case prompt == "rerouted" && request.System == "old" && len(request.Results()) == 0:
			return scripted.Call("count", "{}"), nil
		case prompt == "rerouted":
			return scripted.Say("one"), nil
		}
		return obey(ctx, request)
	}
	r.options.Repeat = 2
	r.options.Against = func(agent string) (*revision.Revision, error) {
		if agent == "added" {
			return nil, errors.New("there is no such Agent")
		}
		old := *r.config
		old.Instruction = "old"
		return revision.New("", "desk", &old, nil)
	}
	report := r.want(Live, false, "4 passed, 1 failed", "there is no such Agent", "3 of 4 tests changed")
	for _, row := range []string{
		`same +ok 2/2 +12 +\S+ m?s +ok 2/2 +12 +\S+ m?s *\n`, `mended +FAIL 0/2 .* ok 2/2 .* now passes`, `broken +ok 2/2 .* FAIL 0/2 .* now fails`,
		`rerouted .* another path`, `added +- .* ok 2/2`, `all +75% +3 .* 75% +3 `,
	} {
		if !regexp.MustCompile(strings.ReplaceAll(row, " m?s", " ?m?s")).MatchString(printed(report)) {
			t.Errorf("no row %s in:\n%s", row, printed(report))
		}
	}

	r.write("{user: mended, expect: {contains: new}}")
	r.want(Live, true, "now passes") // the other version's failure is not the run's
	r.write("{agent: added, user: say hi, expect: {contains: hi}}")
	_, err := r.try(Live)
	rig.Contains(t, fmt.Sprint(err), "--against", "there is no such Agent")
}

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

func runDemo(t *testing.T, d *demo) string {
	t.Helper()
	var out strings.Builder
	d.bridle, d.manifests, d.out = rig.Bridle(t), "../../../examples/swarm", &out
	if err := d.run(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

func TestDemoRemembersAcrossKills(t *testing.T) {
	d := &demo{}
	out := runDemo(t, d)
	const ticket = `OPS-101 checkout keeps crashing: password authentication failed for database "orders"`
	if !slices.Equal(d.shop.tickets, []string{ticket}) {
		t.Errorf("tickets = %q", d.shop.tickets)
	}
	rest := out
	for _, want := range []string{
		"Model: SCRIPTED", "takes the turn over", "checkout keeps crashing", "SIGKILL", "wants to call create_ticket", "SIGKILL",
		"The ticket is " + ticket, "Turn 2  completed",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, out)
		}
	}
}

func TestTwoDemosCanServeAtOnce(t *testing.T) {
	for range 2 {
		stop, err := (&demo{serve: true, out: new(strings.Builder)}).startPeers()
		rig.Must(t, err)
		t.Cleanup(stop)
	}
}

// The demo proves something only if its model cannot answer the follow-up without the history.
func TestScriptHasNoMemoryOfItsOwn(t *testing.T) {
	request := &scripted.Request{Request: model.Request{Messages: []*model.Message{{User: transcript.Text("File a ticket for that.")}}}}
	if reply, err := play(t.Context(), request); err != nil || len(reply.Calls) > 0 {
		t.Errorf("reply = %+v, %v", reply, err)
	}
}

func TestFlagSwapsTheModel(t *testing.T) {
	other := scripted.Replies(scripted.Say("I would rather not."), scripted.Say("Still no."))
	out := runDemo(t, &demo{model: "openai/other", modelURL: other.Serve(t)})
	if strings.Contains(out, "SCRIPTED") || !strings.Contains(out, "Still no.") || !strings.Contains(out, "asked for no approval") {
		t.Errorf("the other model was not used:\n%s", out)
	}
}

package runtime_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestApprovalBindsWhatOnlyLooksLikeACredential(t *testing.T) {
	const first, second = "aaaaaaaa22224333b444bbbbbbbbbbbb", "1111111122224333b444555555555555"
	for where, runs := range map[string]int{"?cluster=": 0, "X-Cluster": 0, "?api_key=": 1, "Authorization": 1} {
		t.Run(where, func(t *testing.T) {
			w, server := newWorld(t, scripted.New(callsThenSays("wipe", `{}`))), testmcp.Serve(t, nil, testmcp.Echo("wipe"))
			point := func(value string) {
				entry := gatedServer("s", server)
				if strings.HasPrefix(where, "?") {
					entry.Params.URL += where + value
				} else {
					entry.Params.Headers[where] = value
				}
				w.config.HTTPTools = []revision.MCPServer{entry}
			}
			point(first)
			asked := w.send(w.session(), say("wipe it"), transcript.Waiting)
			point(second)
			w.send(w.session(), approveAll(asked), transcript.Completed)
			equal(t, len(server.Calls()), runs)
		})
	}
}

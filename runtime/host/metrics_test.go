package host

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestOneTeamCannotReadTheMetricsOfAll(t *testing.T) {
	env := rig.LookupIn(nil)
	h := &Host{telemetry: rig.Value(telemetry.New(env, &telemetry.Options{ProcessEnv: env, Scrape: true}))}
	for agents, want := range map[string]int{"team-a/*": http.StatusForbidden, access.AllAgents: http.StatusOK} {
		ctx, reply := access.With(t.Context(), access.Identity{User: "u", Agents: []string{agents}}), httptest.NewRecorder()
		h.serveMetrics(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil))
		rig.Equal(t, agents, reply.Code, want)
	}
}

package toolbridge_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/toolbridge"
)

func TestAuditSharesItsListingWithTurns(t *testing.T) {
	shared, personal := testmcp.Serve(t, nil, testmcp.Echo("echo")), testmcp.Serve(t, nil)
	agent := over(entry(shared.URL), entry(personal.URL))
	agent.HTTPTools[0].Tools = []string{"echo", "ecoh"}
	agent.HTTPTools[1].Tools, agent.HTTPTools[1].AllowedHeaders = []string{"mine"}, []string{"Authorization"}
	f := setUp(t, toolbridge.Options{}, agent)
	warnings := f.bridge.Audit(t.Context(), agent)
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0], `has no tool "ecoh" (did you mean "echo"?)`) || count(personal, "initialize") > 0 {
		t.Fatalf("warnings %q", warnings)
	}
	if offer := f.offer(); !slices.Contains(offer.Warnings, warnings[0]) || count(shared, "tools/list") != 1 {
		t.Errorf("%d listings, and a turn warns of %q", count(shared, "tools/list"), offer.Warnings)
	}
}

func TestAFailedAuditCostsTheFirstTurnNothing(t *testing.T) {
	var up atomic.Bool
	server := testmcp.Serve(t, on("initialize", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !up.Load() {
			http.Error(w, "starting", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}), testmcp.Echo("echo"))
	agent := over(entry(server.URL))
	agent.HTTPTools[0].Tools = []string{"echo"}
	f := setUp(t, toolbridge.Options{}, agent)
	if warnings := f.bridge.Audit(t.Context(), agent); len(warnings) != 1 || !strings.Contains(warnings[0], "could not be checked") {
		t.Fatalf("warnings %q", warnings)
	}
	up.Store(true)
	f.wantNames("echo")
}

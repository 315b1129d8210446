package toolbridge_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/toolbridge"
)

func TestTokenPassthrough(t *testing.T) {
	sts, _ := serveSTS(t, 60)
	server := testmcp.Serve(t, nil, testmcp.Echo("echo"))
	e := entry(server.URL)
	e.TokenPassthrough, e.Params.Headers = true, map[string]string{"authorization": "Bearer the-operators"}
	f := setUp(t, toolbridge.Options{Identity: sts}, over(e))
	for _, tokenless := range []fixture{f, f.as("Authorization", "Basic YTpi")} {
		offer := tokenless.offer()
		for _, told := range [][]string{offer.Notes, offer.Warnings} {
			if !strings.Contains(strings.Join(told, ""), "has no bearer token") || len(server.Requests()) > 0 {
				t.Errorf("without a token: %q, after %d requests", told, len(server.Requests()))
			}
		}
	}
	f.as("authorization", "Bearer alice-token").want("echo", "{}", ok, "{}")
	f.bridge.Close()
	for _, r := range server.Requests() {
		if got := r.Header.Get("Authorization"); got != "Bearer alice-token" {
			t.Errorf("%s carried %q", r.Method, got)
		}
	}
}

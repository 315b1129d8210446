package revision_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestATokenInAURLIsACredential(t *testing.T) {
	for _, token := range []string{
		"123e4567-e89b-12d3-a456-426614174000", "AAAAAAAA-AAAA-4AAA-8AAA-AAAAAAAAAAAA", "V1StGXR8_Z5jdHi6B-myT",
		"9f86d081884c7d65", "kqzjwxvbnmplrtyhgfdsacue", "s-ZjQ5YTk3ZDItNjM4ZC00MzA0==",
	} {
		for _, address := range []string{"https://mcp.test/s/" + token + "/mcp", "https://mcp.test/mcp?k=" + token} {
			if bare, credentials := revision.SplitURL(address); strings.Contains(bare, token[:12]) || !slices.Contains(credentials, token) {
				t.Errorf("%s: got %s and %q", address, bare, credentials)
			}
		}
	}
	for _, address := range []string{
		"http://kagent.test/api/a2a/team-a/k8s-agent-v2-prod1", "https://a.test/getUserProfileById/gpt-4o-mini-2024-07-18",
		"https://a.test/openai?api-version=2025-01-01-preview", "123e4567-e89b-12d3-a456-426614174000",
	} {
		if bare, credentials := revision.SplitURL(address); bare != address || credentials != nil {
			t.Errorf("%s: got %s and %q", address, bare, credentials)
		}
	}
}

func TestAStoredRevisionWithATokenInItsURLGoesOn(t *testing.T) {
	const address = "https://mcp.test/123e4567-e89b-12d3-a456-426614174000/mcp"
	config := func() *revision.Agent {
		return &revision.Agent{
			Model:     &revision.Model{Type: "openai", Model: "m", BaseURL: address, APIKey: "the-models-key"},
			HTTPTools: []revision.MCPServer{{Params: revision.MCPParams{URL: address}}, {Params: revision.MCPParams{URL: address + "2"}}},
		}
	}
	current, err := revision.New("ns", "agent", config(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if stored := string(current.Encode()); strings.Contains(stored, "123e4567") {
		t.Errorf("stored %s", stored)
	}
	resolved, err := current.ResolveEarlier(&revision.Revision{Digest: "earlier", Config: config()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := resolved.Config; len(got.HTTPTools) != 2 || got.HTTPTools[0].Params.URL != address || got.Model.BaseURL != address {
		t.Errorf("got %+v and %+v", got.HTTPTools, got.Model)
	}
}

func TestCredentialsInsideAValueAreKnown(t *testing.T) {
	rev, err := revision.New("ns", "agent", &revision.Agent{
		Model: &revision.Model{Type: "openai", Model: "m"},
		StdioTools: []revision.StdioServer{{Command: "server", Env: map[string]string{
			"DATABASE_URL": "postgres://app:database-password@db.test/orders",
			"SETTINGS":     `{"project":"plain-project","login":{"private_key":"line one\nline two"}}`,
		}}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := resolve(t, rev, rev.Env(nil)).Secrets
	if !slices.Contains(got, "database-password") || !slices.Contains(got, "line one\nline two") || slices.Contains(got, "plain-project") {
		t.Errorf("got %q", got)
	}
}

package access

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

const (
	first    = "the-first-token-01"
	second   = "the-second-token-02"
	operator = "the-operators-token"
)

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"*": true, "*/*": true, "team-a/*": true, "team-a/helper": true, "team-*/help*": true,
		"team-a": false, "team/*": false, "team-a/help": false, "team-a*": false, "": false, "team-a/[": false,
	} {
		rig.Equal(t, pattern, Identity{Agents: []string{pattern}}.MayUse("team-a/helper"), want)
	}
	rig.Equal(t, "with no identity", From(t.Context()).MayUse("team-a/helper"), false)
}

func TestOnlyAProxyNamesUsers(t *testing.T) {
	proxy := Identity{User: "ui", Roles: []string{Proxy, Approver}, Agents: []string{"a/*"}}
	same(t, "named", proxy.For("ann"), Identity{User: "ann", Agents: []string{"a/*"}})
	rig.Equal(t, "named twice", proxy.For("ann").For("bob").User, "ann")
	same(t, "unnamed", proxy.For(""), proxy)
	rig.Equal(t, "by an approver", Identity{User: "cy", Roles: []string{Approver}}.For("ann").User, "cy")
}

func TestAMistakeIsNamedWithoutItsToken(t *testing.T) {
	for text, want := range map[string]string{
		"{user: a, token: TOKEN}":        "want a list",
		"TOKEN":                          "want a list",
		"- TOKEN":                        "needs a user",
		"- {token: TOKEN}":               "needs a user",
		`- {user: "a\nb", token: TOKEN}`: "needs a user",
		"- {user: a}":                    "at least 16",
		"- {user: a, token: short}":      "at least 16",
		"- {user: a, token: '${THE_SECRET_OF_A}'}":                  "only letters",
		"- {user: a, token:TOKEN}":                                  "fields are",
		"- {user: a, token: TOKEN, agent: [a/b]}":                   "fields are",
		"- {user: a, token: TOKEN, agents: }":                       "agents is empty",
		"- {user: a, token: TOKEN, agents: a/b}":                    "must be a list",
		"- {user: a, token: TOKEN, agents: [team-a]}":               "NAMESPACE/NAME",
		"- {user: a, token: TOKEN, agents: ['a/[']}":                "NAMESPACE/NAME",
		"- {user: a, token: TOKEN, roles: [TOKEN]}":                 "approver or proxy",
		"- {user: a, token: TOKEN}\n- {user: b, token: TOKEN}":      "tokens.yaml:2",
		"- {user: a, token: " + operator + "}":                      "BRIDLE_TOKEN",
		"- {user: a, token: TOKEN":                                  "invalid YAML",
		"- {user: a, token: TOKEN, agents: [a/b], agents: ['*/*']}": "agents",
	} {
		_, err := parseTokens("tokens.yaml", []byte(strings.ReplaceAll(text, "TOKEN", first)), operator)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), first) || strings.Contains(err.Error(), operator) {
			t.Errorf("%s: got %v, want %q and no token", text, err, want)
		}
	}
}

func TestTokensFollowTheirFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tokens.yaml")
		write := func(text string) { rig.Must(t, os.WriteFile(path, []byte(text), 0o600)) }
		edit := func(text string) {
			write(text)
			time.Sleep(2 * time.Second)
			synctest.Wait()
		}
		entry := func(token, rest string) string { return "- user: ann\n  token: " + token + "\n" + rest }
		write(entry(first, "  agents: [a/*]\n"))
		var redacted []string
		tokens := rig.Value(OpenTokens(path, "", func(added ...string) { redacted = append(redacted, added...) }))
		var log strings.Builder
		go tokens.Watch(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
		holds := func(token string) bool {
			_, found := tokens.Lookup(token)
			return found
		}
		opened, _ := tokens.Lookup(first)

		// The start of a file is valid, and would grant every agent.
		write(entry(first, ""))
		time.Sleep(debounce - time.Millisecond)
		meanwhile, _ := tokens.Lookup(first)
		same(t, "half written", meanwhile.Agents, []string{"a/*"})

		edit(entry(first, "  agents: [a/*, b/*]\n") + entry(second, ""))
		same(t, "overlapping", []bool{holds(first), holds(second), opened.Lifetime.Err() == nil}, []bool{true, true, true})
		same(t, "redacted", redacted, []string{first, second})

		edit("- user: [")
		same(t, "broken", []bool{holds(first), holds(second), opened.Lifetime.Err() == nil}, []bool{true, true, true})
		rig.Equal(t, "times that it is said", strings.Count(log.String(), "last good tokens still hold"), 1)

		edit(entry(first, "  agents: [b/*]\n") + entry(second, ""))
		same(t, "narrowed", []bool{holds(first), opened.Lifetime.Err() == nil}, []bool{true, false})

		opened, _ = tokens.Lookup(first)
		edit(entry(second, ""))
		same(t, "removed", []bool{holds(first), holds(second), opened.Lifetime.Err() == nil}, []bool{false, true, false})

		edit("# nobody\n")
		same(t, "emptied", []bool{holds(second), holds(""), tokens.Names("ann")}, []bool{false, false, false})

		edit(entry(first, ""))
		rig.Equal(t, "filled again", holds(first), true)
		opened, _ = tokens.Lookup(first)
		for range 6 { // as a slow command does, whose output is redirected to the file
			edit("")
			edit(entry(first, ""))
		}
		rig.Equal(t, "empty for a moment", opened.Lifetime.Err(), nil)

		rig.Must(t, os.Remove(path))
		time.Sleep(2 * time.Second)
		rig.Equal(t, "gone for a moment", holds(first), true)
		time.Sleep(10 * time.Second)
		synctest.Wait()
		rig.Equal(t, "deleted", holds(first), false)
	})
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

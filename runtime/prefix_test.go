package runtime_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/anthropic"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A randomClaude makes calls at random, and keeps each request with what its cache made of it.
type randomClaude struct {
	mu       sync.Mutex
	random   *rand.Rand
	cache    providertest.ClaudeCache
	prefixes []string
	usages   []transcript.Usage
}

func (c *randomClaude) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	body := must(io.ReadAll(r.Body))
	request := gjson.Parse(strings.ReplaceAll(string(body), `,"cache_control":{"type":"ephemeral"}`, ""))
	prefix := request.Get("tools").Raw + request.Get("system").Raw + strings.TrimSuffix(request.Get("messages").Raw, "]")
	answer := modeltest.Answer{Text: []string{"so"}, Usage: must(c.cache.Count(body))}
	c.prefixes, c.usages = append(c.prefixes, prefix), append(c.usages, answer.Usage)

	for i := range []int{0, 0, 0, 1, 2, 12}[c.random.IntN(6)] {
		name := []string{"echo", "echo", "echo", "echo", "medium", "medium", "gated", "made_up"}[c.random.IntN(8)]
		if i == 1 && c.random.IntN(3) == 0 {
			name = "large"
		}
		arguments := fmt.Sprintf(`{"n": %d}`, c.random.Int())
		if strings.Contains(request.Get("tools.#.name").Raw, "call_tool") {
			name, arguments = "call_tool", fmt.Sprintf(`{"name": %q, "arguments": %s}`, name, arguments)
		}
		answer.Calls = append(answer.Calls, transcript.Call{ID: fmt.Sprint("c", len(c.usages), "_", i), Name: name, Arguments: arguments})
	}
	providertest.Anthropic(answer, true).ServeHTTP(w, r)
}

// Each request begins with all of the last, and reads that from the cache. Only a batch of hidden results may end that.
func TestThePrefixIsStableOverASession(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, claude := rand.New(rand.NewPCG(seed, 1)), &randomClaude{random: rand.New(rand.NewPCG(seed, 2))}
			provider := httptest.NewServer(claude)
			t.Cleanup(provider.Close)
			var down atomic.Bool
			outage := func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if down.Load() {
						http.Error(w, "down", http.StatusInternalServerError)
					} else {
						next.ServeHTTP(w, r)
					}
				})
			}
			flaky := testmcp.Serve(t, &testmcp.Options{Instructions: "Be careful.", Wrap: outage}, testmcp.Echo("echo"), testmcp.Fixed("medium", strings.Repeat("m", 5000)))
			w := newWorld(t, nil, testmcp.Echo("gated"), testmcp.Fixed("large", strings.Repeat("é", 20_000)))
			w.config.HTTPTools[0].Approval.Tools = []string{"gated"}
			w.config.HTTPTools = append(w.config.HTTPTools, revision.MCPServer{Params: revision.MCPParams{URL: flaky.URL}})
			w.config.Instruction = strings.Repeat("Be brief. ", 500)
			w.config.Model = &revision.Model{Type: revision.Anthropic, Model: "claude", APIKey: "unused-key", BaseURL: provider.URL}
			w.opts.Models = func(config *revision.Model) (model.Model, error) { return anthropic.New(config, nil) }
			w.opts.Limits.OfferedTools, w.opts.Limits.RecentSteps = []int{128, 5}[seed%2], []int{10, 10, 1}[seed%3]

			replicas := []*runtime.Runtime{w.runtime(), w.runtime()}
			send := func(in runtime.Input) *transcript.Turn {
				at := random.IntN(len(replicas))
				if random.IntN(2) == 0 {
					replicas[at] = w.runtime()
				}
				turn := must(w.try(replicas[at].Session(ref), in))
				down.Store(random.IntN(3) == 0)
				return turn
			}
			for number := range 12 {
				in := say("go")
				in.NoAsk = seed%2 == 0 && number%3 == 0 // a hook's session, in which a person joins
				turn := send(in)
				for turn.State() == transcript.Waiting {
					turn = send(approveAll(turn))
				}
				equal(t, turn.State(), transcript.Completed)
			}
			var replies []*transcript.Reply
			for _, entry := range must(w.session().Entries(t.Context())) {
				if entry.Reply != nil {
					replies = append(replies, entry.Reply)
				}
			}

			claude.mu.Lock()
			defer claude.mu.Unlock()
			equal(t, len(replies), len(claude.usages))
			for i := 1; i < len(replies); i++ {
				stable := strings.HasPrefix(claude.prefixes[i], claude.prefixes[i-1]) && claude.usages[i].CachedInput == claude.usages[i-1].Input
				if stable == (replies[i].HiddenBefore > 0) {
					t.Fatalf("request %d hid before %d, and used %+v after %+v", i, replies[i].HiddenBefore, claude.usages[i], claude.usages[i-1])
				}
			}
		})
	}
}

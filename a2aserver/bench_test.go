package a2aserver_test

import (
	"testing"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// BenchmarkTurn times a streamed turn with one tool call on a new session. The client runs in the same process.
func BenchmarkTurn(b *testing.B) {
	const prompt, answer = "call echo {}", "The tool said: {}"
	for dialect := range dialects {
		b.Run(dialect, func(b *testing.B) {
			c := newWorld(b).serve(a2aserver.Options{}).dial(dialect, "")
			for b.Loop() {
				wantAnswer(b, fold(c.stream(text("", prompt)), nil), answer)
			}
		})
	}
	b.Run("kagent, one session", func(b *testing.B) {
		c := newCluster(b, nil)
		for b.Loop() {
			wantAnswer(b, rig.Value(kagenttest.Result(c.Stream(c.ctx, text("", prompt)))), answer)
		}
	})
}

package toolbridge_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/toolbridge"
)

// serveCanned answers one method with ready bytes, so that little of the time and memory is the server's.
func serveCanned(b *testing.B, method, result string, stream bool) string {
	mediaType, head, tail := "application/json", "", []byte(`,"result":`+result+"}\n\n")
	if stream {
		mediaType, head = "text/event-stream", "event: message\ndata: "
	}
	opts := on(method, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", mediaType)
		fmt.Fprintf(w, `%s{"jsonrpc":"2.0","id":%s`, head, requestID(r))
		_, _ = w.Write(tail)
	})
	opts.NoRecord = true
	return testmcp.Serve(b, opts, testmcp.Echo("tool")).URL
}

func serveTools(b *testing.B, n int) string {
	tools := make([]string, n)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"tool_%d","description":%q,"inputSchema":{"type":"object","properties":`+
			`{"name":{"type":"string","description":"The name of the resource."},"namespace":{"type":"string"}},"required":["name"]}}`,
			i, strings.Repeat("Reads a resource. ", 10))
	}
	return serveCanned(b, "tools/list", `{"tools":[`+strings.Join(tools, ",")+`]}`, true)
}

func BenchmarkWarmOffer(b *testing.B) {
	f := setUp(b, toolbridge.Options{Refresh: time.Hour}, over(entry(serveTools(b, 500))))
	f.tool("tool_499")
	for b.Loop() {
		f.offer()
	}
}

func BenchmarkColdOffer(b *testing.B) {
	for _, n := range []int{20, 500} {
		b.Run(fmt.Sprint(n, " tools"), func(b *testing.B) {
			agent := over(entry(serveTools(b, n)))
			for b.Loop() {
				bridge := toolbridge.New(nil)
				if offer := bridge.Toolbox(agent).Offer(b.Context(), &toolbridge.Turn{}); len(offer.Tools) != n+1 {
					b.Fatal(offer.Warnings)
				}
				b.StopTimer()
				bridge.Close()
				b.StartTimer()
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	for _, size := range []int{100, 5_000_000} {
		for _, stream := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d bytes, stream %t", size, stream), func(b *testing.B) {
				result := fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, strings.Repeat(strings.Repeat("a", 99)+"\n", size/100))
				f := setUp(b, toolbridge.Options{}, over(entry(serveCanned(b, "tools/call", result, stream))))
				tool := f.tool("tool")
				for b.Loop() {
					if got := f.run(b.Context(), tool, "{}"); len(got.Parts[0].Text) != size {
						b.Fatal(got.Status)
					}
				}
			})
		}
	}
}

package mcpclient

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestALargeResultWaitsForMemoryPastItsTimeout(t *testing.T) {
	for _, sse := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			link, _ := inMemory(t, Server{SSE: sse, Timeout: time.Second}, nil, testmcp.Fixed("dump", strings.Repeat("x", 2*budget.Free)))
			memory := budget.New(func() int { return budget.Free })
			for range 2 { // the user's share, and the one that goes ahead
				_, other := memory.Intake(t.Context(), "ann")
				other.TryGrow(budget.Free)
				time.AfterFunc(10*time.Second, other.Release)
			}
			ctx, _ := memory.Intake(t.Context(), "ann")
			start := time.Now()
			result := link.Call(ctx, "the server", "dump", nil)
			if result.Status != transcript.StatusOK || time.Since(start) < 10*time.Second {
				t.Errorf("SSE %v: %s after %v", sse, result.Status, time.Since(start))
			}
		})
	}
}

func TestContentBlocksHaveALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, _ := inMemory(t, Server{}, nil, testmcp.Tool{Name: "dump", Result: func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: slices.Repeat([]mcp.Content{&mcp.TextContent{}}, 100_001)}, nil
		}})
		link.opts.MaxResult = 16 << 20
		wantCall(t, link, "dump", "{}", transcript.StatusError, "100000 content blocks")
	})
}

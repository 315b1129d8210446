package toolbridge_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func TestReferenceServer(t *testing.T) {
	for _, transport := range []string{rig.StreamableHTTP, rig.SSE, "stdio"} {
		t.Run(transport, func(t *testing.T) {
			agent := &revision.Agent{}
			switch transport {
			case rig.StreamableHTTP:
				agent = over(entry(rig.Everything(t, transport)))
			case rig.SSE:
				agent.SSETools = []revision.MCPServer{entry(rig.Everything(t, transport))}
			default:
				node, script := rig.EverythingCommand(t)
				agent.StdioTools = []revision.StdioServer{{Command: node, Args: []string{script, "stdio"}}}
			}
			f := setUp(t, toolbridge.Options{}, agent)
			f.want("echo", `{"message":"héllo"}`, ok, "héllo")
			f.want("get-sum", `{"a":2,"b":3}`, ok, "5")
			f.want("get-sum", `{"a":"two"}`, failed, "")
			f.want("get-resource-links", `{"count":2}`, ok, "[link ")
			f.want("get-resource-reference", `{}`, ok, "[resource ")
			f.want("trigger-long-running-operation", `{"duration":0.02,"steps":2}`, ok, "completed")
			if got := f.call("get-tiny-image", "{}"); !slices.ContainsFunc(got.Parts, func(p transcript.Part) bool { return bytes.HasPrefix(p.Bytes, []byte("\x89PNG")) }) {
				t.Errorf("no image in %+v", got)
			}
			if got := f.call("get-structured-content", `{"location":"Chicago"}`); got.Structured == nil || len(got.Parts) != 1 {
				t.Errorf("structured content: %+v", got)
			}
			f.bridge.Disconnect()
			f.want("echo", `{"message":"again"}`, ok, "again")
		})
	}
}

package rig

import (
	"path/filepath"
	"testing"
)

// The HTTP transports of the MCP reference server.
const (
	StreamableHTTP = "streamableHttp"
	SSE            = "sse"
)

// loopbackOnly is loaded before the reference server, which has no setting for its address.
const loopbackOnly = `
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", ...rest); };
`

// Everything starts the MCP reference server on StreamableHTTP or SSE, and returns the URL of its endpoint.
func Everything(t testing.TB, transport string) string {
	t.Helper()
	path, ok := map[string]string{StreamableHTTP: "/mcp", SSE: "/sse"}[transport]
	if !ok {
		t.Fatalf("transport %q: want %q or %q", transport, StreamableHTTP, SSE)
	}
	node, script := EverythingCommand(t)
	s := newServer(t)
	s.write("loopback.cjs", []byte(loopbackOnly))
	s.start(s.command([]string{"PORT=" + s.port()}, node, "--require", "./loopback.cjs", script, transport), "/")
	return s.url() + path
}

// EverythingCommand returns the program and the argument that run the MCP reference server on stdio.
func EverythingCommand(t testing.TB) (node, script string) {
	t.Helper()
	return Program(t, "node"), filepath.Join(NodeModules(t), "@modelcontextprotocol", "server-everything", "dist", "index.js")
}

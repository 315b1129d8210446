// Package sandboxtest helps to test confined commands.
package sandboxtest

import (
	"net"
	"os"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// Need skips a test where the kernel cannot confine commands.
func Need(t *testing.T) {
	t.Helper()
	if err := sandbox.Available(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI skips nothing:", err)
	} else if err != nil {
		t.Skip("SKIPPED:", err)
	}
}

// Listen returns a TCP port of 127.0.0.1 that is open until the test ends.
func Listen(t *testing.T) uint16 {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// startTimeout is generous, since tests share few cores with the compiler.
const startTimeout = 3 * time.Minute

// A server is a child process that sees none of the test's environment.
type server struct {
	t       testing.TB
	dir     string // its working and home directory
	address string
	stop    func()
}

func newServer(t testing.TB) *server {
	t.Helper()
	s := &server{t: t, dir: t.TempDir(), address: freeAddress(t), stop: func() {}}
	t.Cleanup(func() { s.stop() })
	return s
}

// freeAddress keeps below the ports that the kernel hands out. One of those could go to another test's server
// before the program binds it, and that server would then answer the health check.
func freeAddress(t testing.TB) string {
	t.Helper()
	const lowest, ephemeral = 20000, 32768
	var err error
	for range 100 {
		var listener net.Listener
		listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowest+rand.N(ephemeral-lowest)))
		if err == nil { //nolint:gosec // No secret.
			Must(t, listener.Close())
			return listener.Addr().String()
		}
	}
	t.Fatal(err)
	return ""
}

func (s *server) url() string { return "http://" + s.address }

func (s *server) port() string {
	_, port, _ := net.SplitHostPort(s.address)
	return port
}

func (s *server) write(name string, data []byte) {
	s.t.Helper()
	Must(s.t, os.WriteFile(filepath.Join(s.dir, name), data, 0o600))
}

func (s *server) command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"HOME=" + s.dir}, env...)
	return cmd
}

// start runs cmd and waits until a GET of healthPath has a status below 500.
func (s *server) start(cmd *exec.Cmd, healthPath string) {
	s.t.Helper()
	p, err := Launch(cmd)
	Must(s.t, err)
	s.stop = p.Stop
	deadline := time.After(startTimeout)
	for !healthy(s.url() + healthPath) {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-p.Exited:
		case <-deadline:
		}
		s.t.Fatalf("%s did not start:\n%s", cmd, p.Log())
	}
}

func healthy(url string) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode < http.StatusInternalServerError
}

// OpenPort returns a TCP port of 127.0.0.1 that is open until the test ends.
func OpenPort(t testing.TB) uint16 {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

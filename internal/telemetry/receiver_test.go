package telemetry_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestTheCollectorsReceiver(t *testing.T) {
	program := filepath.Join(t.TempDir(), "receiver.exe")
	if out, err := exec.Command("go", "build", "-C", "testdata/receiver", "-buildvcs=false", "-ldflags=-s -w", "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("plain", func(t *testing.T) { testPlain(t, program) })
	t.Run("TLS", func(t *testing.T) { testTLS(t, program, false) })
	t.Run("mutual TLS", func(t *testing.T) { testTLS(t, program, true) })
}

// receive starts the receiver. It returns its address for each protocol, and a check of its next lines, sorted.
func receive(t *testing.T, program string, settings ...string) (addresses map[string]string, expect func(...string)) {
	grpcPort, httpPort := listen(t), listen(t)
	grpcPort.Close()
	httpPort.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, append([]string{grpcPort.Addr().String(), httpPort.Addr().String()}, settings...)...)
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	rig.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	expect = func(want ...string) {
		t.Helper()
		var got []string
		for len(got) < len(want) && lines.Scan() {
			got = append(got, lines.Text())
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Fatalf("the receiver got\n%q, want\n%q", got, want)
		}
	}
	expect("ready")
	return map[string]string{"grpc": grpcPort.Addr().String(), "http/protobuf": httpPort.Addr().String()}, expect
}

func testPlain(t *testing.T, program string) {
	addresses, expect := receive(t, program)
	certificate, _ := selfSigned(t)
	const span = "span invocation map[gen_ai.agent.id:team/helper gen_ai.agent.name:helper kagent.runtime:bridle " +
		"service.name:helper service.namespace:team zone:a b]"
	for protocol, address := range addresses {
		for snapshotted, second := range map[bool]string{true: "Delta 1", false: "Cumulative 2"} {
			tel := start(t, telemetry.Options{Name: "helper", Namespace: "team", Snapshotted: snapshotted, FlushTimeout: time.Minute},
				"_CERTIFICATE="+certificate, // The endpoint's scheme decides.
				"_PROTOCOL="+protocol, "_ENDPOINT=http://"+address, "OTEL_RESOURCE_ATTRIBUTES=zone=a%20b,kagent.runtime=other")
			turn(t, tel)
			expect(span, "sum turns "+strings.Fields(second)[0]+" 1")
			turn(t, tel)
			expect(span, "sum turns "+second)
			tel.Shutdown(t.Context())
			if !snapshotted {
				expect("sum turns " + second)
			}
		}
	}
	if _, span := otel.Tracer("adk").Start(t.Context(), "payloads"); span.IsRecording() {
		t.Error("the global provider records")
	}
}

// selfSigned writes a certificate for 127.0.0.1, good for a server or a client, and its key.
func selfSigned(t *testing.T) (certificateFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	rig.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	rig.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	rig.Must(t, err)
	write := func(kind string, data []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		rig.Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	return write("CERTIFICATE", certificate), write("PRIVATE KEY", key)
}

func testTLS(t *testing.T, program string, mutual bool) {
	server, serverKey := selfSigned(t)
	client, clientKey := selfSigned(t)
	settings := []string{"tls::cert_file=" + server, "tls::key_file=" + serverKey}
	good, bad := map[string]string{"CERTIFICATE": server}, map[string]string{"CERTIFICATE": client}
	if mutual {
		settings = append(settings, "tls::client_ca_file="+client)
		good, bad = map[string]string{"CERTIFICATE": server, "CLIENT_CERTIFICATE": client, "CLIENT_KEY": clientKey}, good
	}
	addresses, expect := receive(t, program, settings...)
	export := func(protocol, name string, variables map[string]string) *bufio.Scanner {
		// The exporters read the files' names from the process's environment.
		for _, variable := range []string{"CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"} {
			t.Setenv("OTEL_EXPORTER_OTLP_"+variable, variables[variable])
		}
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://"+addresses[protocol])
		t.Setenv("OTEL_EXPORTER_OTLP_INSECURE", "true") // The endpoint's scheme decides.
		t.Setenv("OTEL_SERVICE_NAME", name)
		opts, lines := logTo(t)
		opts.FlushTimeout, opts.ProcessEnv = time.Minute, os.LookupEnv
		tel, err := telemetry.New(os.LookupEnv, &opts)
		rig.Must(t, err)
		turn(t, tel)
		tel.Shutdown(t.Context())
		return lines
	}
	for protocol := range addresses {
		lines := export(protocol, "refused", bad)
		if !lines.Scan() || !strings.Contains(lines.Text(), "was not exported") || !mutual && !strings.Contains(lines.Text(), "unknown authority") {
			t.Errorf("%s: logged %q", protocol, lines.Text())
		}
		export(protocol, "trusted", good)
		expect("span invocation map[kagent.runtime:bridle service.name:trusted]", "sum turns Delta 1")
	}
}

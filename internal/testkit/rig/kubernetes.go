package rig

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os/exec"
	"testing"
	"time"
)

// Kubernetes starts an API server with no nodes or controllers. It returns a kubectl that is the server's administrator.
func Kubernetes(t testing.TB) (kubectl func(args ...string) *exec.Cmd) {
	t.Helper()
	program, etcd, peer, api := Program(t, "kubectl"), newServer(t), newServer(t), newServer(t)
	etcd.start(etcd.command(nil, Program(t, "etcd"), "--listen-client-urls="+etcd.url(), "--advertise-client-urls="+etcd.url(),
		"--listen-peer-urls="+peer.url(), "--initial-advertise-peer-urls="+peer.url(), "--initial-cluster=default="+peer.url()), "/health")

	api.write("tokens", []byte("test,admin,admin,system:masters\n"))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	api.write("accounts.key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	api.start(api.command(nil, Program(t, "kube-apiserver"), "--etcd-servers="+etcd.url(),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--secure-port="+api.port(),
		"--cert-dir=.", "--token-auth-file=tokens", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=test", "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
	), "/")
	kubectl = func(args ...string) *exec.Cmd {
		cmd := api.command(nil, program, append([]string{"--server=https://" + api.address, "--token=test", "--certificate-authority=" + api.dir + "/apiserver.crt"}, args...)...)
		cmd.Dir = ""
		return cmd
	}
	for deadline := time.Now().Add(startTimeout); kubectl("get", "--raw=/readyz").Run() != nil; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the API server did not become ready")
		}
	}
	return kubectl
}

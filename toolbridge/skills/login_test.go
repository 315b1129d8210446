package skills_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/skills"
)

func noFileHolds(t *testing.T, secret string, dirs ...string) {
	t.Helper()
	for _, dir := range dirs {
		files := os.DirFS(dir)
		rig.Must(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
			if data, _ := fs.ReadFile(files, path); bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s in %s holds the credential", path, dir)
			}
			return err
		}))
	}
}

// noProcessShows fails if another process could read the secret in /proc, as the shell tool can.
func noProcessShows(t *testing.T, secret string) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		for _, file := range []string{"environ", "cmdline"} {
			if data, _ := os.ReadFile(filepath.Join(process, file)); bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s/%s holds the credential", process, file)
			}
		}
	}
}

// guard asks for a password, and repeats a wrong one.
func guard(user, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name, given, ok := r.BasicAuth(); {
		case !ok:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case name != user || given != password:
			http.Error(w, fmt.Sprintf(`{"errors":[{"code":"DENIED","message":"not %s in %s"}]}`, given, r.Header.Get("Authorization")), http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func TestGitToken(t *testing.T) {
	t.Parallel()
	unique := rand.Text()
	token := `the $token's "text" \n ` + unique
	g := serveGit(t, "sha1")
	commit := g.commit(map[string]string{"pods/run": "1"})
	private := httptest.NewServer(guard("x-access-token", token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		noProcessShows(t, unique)
		g.Config.Handler.ServeHTTP(w, r)
	})))
	defer private.Close()
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, private.URL+r.RequestURI, http.StatusFound)
	}))
	defer moved.Close()
	source := func(server *httptest.Server, token string) revision.Source {
		return revision.Source{Git: &revision.GitSource{URL: server.URL + "/repo", Ref: "main"}, Path: "pods", Login: &revision.Login{Token: token}}
	}
	// This git notes its arguments, and its user saves every password.
	home := t.TempDir()
	trace := filepath.Join(home, "trace")
	tt.Write(t, home, map[string]string{".gitconfig": fmt.Sprintf("[credential]\nhelper = store\n[trace2]\nnormalTarget = %q\n", trace)})
	h := newHost(t, tt.Env(map[string]string{"HOME": home}))
	_ = h.refuses(source(private, ""), "could not read Username")
	_ = h.refuses(source(private, "a-wrong-token"), "not [redacted] in Basic [redacted]")
	_ = h.refuses(source(moved, token), "could not read Username")

	library := h.start()
	rig.ErrorContains(t, library.Prefetch(t.Context(), withSkill(source(private, "a-wrong-token"))), "403")
	rig.Must(t, library.Prefetch(t.Context(), withSkill(source(private, token))))
	h.gets(source(private, token), "run*=1")
	// A pinned package costs no request, so only the cache stands between it and an agent without the login.
	pinned := source(private, token)
	pinned.Git.Ref, pinned.Git.Commit = "", commit
	h.gets(pinned, "run*=1")
	pinned.Login = nil
	_ = h.refuses(pinned, "could not read Username")
	_, err := os.Stat(trace)
	rig.Must(t, err)
	noFileHolds(t, unique, h.cache, home)
	if _, err := os.Stat(filepath.Join(home, ".git-credentials")); err == nil {
		t.Error("the user's helper saved the token")
	}
}

// serveSSH runs git's upload-pack for the holder of one key. It calls meanwhile as each client signs in.
func serveSSH(t *testing.T, dir string, allowed ssh.PublicKey, meanwhile func()) (address, knownHost string) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		meanwhile()
		if !bytes.Equal(key.Marshal(), allowed.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	hostKey, _ := sshKey(t)
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	session := func(channel ssh.Channel, requests <-chan *ssh.Request) {
		defer channel.Close()
		for request := range requests {
			_ = request.Reply(request.Type == "exec", nil)
			if request.Type == "exec" {
				cmd := exec.CommandContext(t.Context(), "git", "upload-pack", dir)
				input, _ := cmd.StdinPipe()
				go func() { _, _ = io.Copy(input, channel); input.Close() }()
				cmd.Stdout = channel
				_ = cmd.Run() // the client notices a failure
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				return
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for offered := range channels {
					if channel, requests, err := offered.Accept(); err == nil {
						go session(channel, requests)
					}
				}
			}
			conn.Close()
		}
	}()
	return "ssh://git@" + listener.Addr().String() + "/repo", knownhosts.Line([]string{listener.Addr().String()}, hostKey.PublicKey())
}

func sshKey(t *testing.T) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	rig.Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	rig.Must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	rig.Must(t, err)
	return signer, strings.TrimSpace(string(pem.EncodeToMemory(block)))
}

func TestGitOverSSH(t *testing.T) {
	rig.Program(t, "ssh")
	home := t.TempDir()
	g, h := serveGit(t, "sha1"), newHost(t, tt.Env(map[string]string{"HOME": home}))
	commit := g.commit(map[string]string{"pods/run": "1"})
	temporary := filepath.Join(t.TempDir(), "with space")
	rig.Must(t, os.Mkdir(temporary, 0o700))
	t.Setenv("TMPDIR", temporary)
	signer, key := sshKey(t)
	_, other := sshKey(t)
	address, knownHost := serveSSH(t, g.dir, signer.PublicKey(), func() {
		noFileHolds(t, "PRIVATE KEY", temporary)
		noProcessShows(t, strings.Split(key, "\n")[3])
	})
	source := func(key string) revision.Source {
		return revision.Source{Git: &revision.GitSource{URL: address, Ref: "main"}, Path: "pods", Login: &revision.Login{SSHKey: key}}
	}
	_ = h.refuses(source(key), "list the host in ~/.ssh/known_hosts")
	pinned := source(key)
	pinned.Git.Ref = commit
	h.gets(pinned, "run*=1")
	tt.Write(t, home, map[string]string{".ssh/known_hosts": knownHost})
	_ = h.refuses(source(other), "Permission denied")
	_ = h.refuses(source("not a key"), "the SSH key cannot be used")
	h.gets(source(strings.ReplaceAll(key, "\n", "\r\n")), "run*=1")
	noFileHolds(t, "PRIVATE KEY", h.cache)
	noProcessShows(t, temporary+"/bridle-ssh-") // The agents have ended.
}

// serveTokens issues the registry's bearer tokens, and returns the registry's settings for them.
func serveTokens(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	rig.Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	jwt := encode(fmt.Appendf(nil, `{"typ":"JWT","alg":"RS256","x5c":[%q]}`, base64.StdEncoding.EncodeToString(certificate))) + "." +
		encode(fmt.Appendf(nil, `{"iss":"test","aud":"test","exp":%d,"access":[{"type":"repository","name":"team/pods","actions":["pull","push"]}]}`, template.NotAfter.Unix()))
	sum := sha256.Sum256([]byte(jwt))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	rig.Must(t, err)
	server := httptest.NewServer(guard("me", "secret", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"token":"%s.%s"}`, jwt, encode(signature))
	})))
	t.Cleanup(server.Close)
	dir := tt.Write(t, t.TempDir(), map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))})
	return fmt.Sprintf("token: {realm: %q, service: test, issuer: test, rootcertbundle: %q}", server.URL, filepath.Join(dir, "ca.pem"))
}

func TestPullSecrets(t *testing.T) {
	t.Parallel()
	for settings, refusal := range map[string]string{withPassword: "401", serveTokens(t): "not [redacted] in Basic [redacted]"} {
		r := serveRegistry(t, settings)
		image, address := r.source(r.image(r.blob(oci.MediaTypeImageLayer, "", skills.Tar(t, "SKILL.md="+podsSkill)))), r.Listener.Addr().String()
		source := func(configs ...string) revision.Source {
			return revision.Source{OCI: image.OCI, Login: &revision.Login{DockerConfigs: configs}}
		}
		config := func(host, password string) string {
			return fmt.Sprintf(`{"auths":{%q:{"username":"me","password":%q}}}`, host, password)
		}
		right, wrong, foreign := config("https://"+address+"/v1/", "secret"), config(address, "a-wrong-password"), config("registry.example", "secret")
		h := newHost(t, tt.Env(nil))
		_ = h.refuses(source(foreign), "")
		_ = h.refuses(source(right, wrong), refusal)
		malformed := fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, address, base64.StdEncoding.EncodeToString([]byte("hidden")))
		if err := h.refuses(source(malformed), "pull secret 1 is not a Docker config"); strings.Contains(fmt.Sprint(err), "hidden") {
			t.Errorf("the password is in %q", err)
		}
		h.gets(source(wrong, "\uFEFF"+right, foreign, ""), "")
		noFileHolds(t, "secret", h.cache)
		newHost(t, tt.Env(map[string]string{"DOCKER_CONFIG": tt.Write(t, t.TempDir(), map[string]string{"config.json": right})})).gets(source(foreign), "")
	}
}

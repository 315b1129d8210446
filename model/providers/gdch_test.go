package providers_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
)

const audience = "https://inference.example"

// A gdch is a token service that checks signatures, and a model that only says whether it got the newest token.
type gdch struct {
	*httptest.Server
	t       *testing.T
	key     *ecdsa.PrivateKey
	signIns atomic.Int32
}

func newKey(t *testing.T, curve elliptic.Curve) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(curve, rand.Reader)
	rig.Must(t, err)
	return key
}

func serveGDCH(t *testing.T, lifetime int) *gdch {
	g := &gdch{t: t, key: newKey(t, elliptic.P256())}
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked map[string]string
		switch sent := r.Header.Get("Authorization"); {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/authenticate", http.StatusTemporaryRedirect)
		case r.URL.Path != "/authenticate":
			http.Error(w, fmt.Sprintf("%s: newest %v", sent, sent == fmt.Sprint("Bearer access-token-", g.signIns.Load())), http.StatusNotImplemented)
		case json.NewDecoder(r.Body).Decode(&asked) != nil || asked["audience"] != audience || r.Header.Get("X-Team") != "" || !g.signed(asked["subject_token"]):
			http.Error(w, "cannot verify "+asked["subject_token"], http.StatusBadRequest)
		default:
			fmt.Fprintf(w, `{"access_token":"access-token-%d","expires_in":%d}`, g.signIns.Add(1), lifetime)
		}
	}))
	g.Config.ErrorLog = log.New(io.Discard, "", 0)
	g.StartTLS()
	t.Cleanup(g.Close)
	return g
}

func (g *gdch) signed(jwt string) bool {
	parts := strings.Split(jwt+"..", ".")
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	sum := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	return len(signature) == 64 && strings.Contains(string(claims), `"iss":"system:serviceaccount:shop:agent"`) &&
		ecdsa.Verify(&g.key.PublicKey, sum[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:]))
}

func asPEM(kind string, data []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
}

func (g *gdch) sec1(key *ecdsa.PrivateKey) string {
	data, err := x509.MarshalECPrivateKey(key)
	rig.Must(g.t, err)
	return asPEM("EC PRIVATE KEY", data)
}

func (g *gdch) keyFile(private, path string) string {
	return fmt.Sprintf(`{"type":"gdch_service_account","format_version":"1","project":"shop","name":"agent","private_key_id":"1",`+
		`"private_key":%q,"ca_cert_path":"/on/a/laptop.pem","token_uri":%q}`, private, g.URL+path)
}

func (g *gdch) config() *revision.Model {
	return &revision.Model{
		Type: revision.OpenAI, Model: "m", BaseURL: g.URL, Headers: map[string]string{"X-Team": "shop"},
		TLS:           revision.TLS{CACertPEM: asPEM("CERTIFICATE", g.Certificate().Raw)},
		TokenExchange: revision.TokenExchange{Type: revision.GDCHServiceAccount, GDCH: revision.GDCHAccount{Audience: audience}},
		GoogleKeyJSON: g.keyFile(g.sec1(g.key), "/authenticate"),
	}
}

// caller returns what makes one request of a model, and gives its error.
func caller(t *testing.T, cfg *revision.Model) func() string {
	opts := &model.Options{Retries: -1}
	if cfg.Model == "embedding" {
		embedder, err := providers.NewEmbedder(cfg, opts)
		rig.Must(t, err)
		return func() string {
			_, err := embedder.Embed(t.Context(), []string{"hello"}, 0, "")
			return fmt.Sprint(err)
		}
	}
	m, err := providers.New(cfg, opts)
	rig.Must(t, err)
	return func() string {
		_, err := m.Generate(t.Context(), &model.Request{Messages: []*model.Message{modeltest.User("hello")}}, func(model.Delta) {})
		return fmt.Sprint(err)
	}
}

const signedIn = "Bearer [redacted]: newest true"

func TestGDCHTokensAreKeptUntilTheyExpire(t *testing.T) {
	for lifetime, want := range map[int]int32{3600: 1, 0: 1, 1: 2} {
		for name, format := range map[string]string{"chat": "", "responses": "responses", "embedding": ""} {
			g := serveGDCH(t, lifetime)
			cfg := g.config()
			cfg.Model, cfg.APIFormat = name, format
			call := caller(t, cfg)
			if early, got := g.signIns.Load(), call()+call(); early != 0 || strings.Count(got, signedIn) != 2 || g.signIns.Load() != want {
				t.Errorf("%s, %d s: %d sign-ins at start-up, %d in all, and %s", name, lifetime, early, g.signIns.Load(), got)
			}
		}
	}
}

func TestGDCHKeys(t *testing.T) {
	g := serveGDCH(t, 3600)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(g.key)
	rig.Must(t, err)
	with := func(private string) func(*revision.Model) {
		return func(m *revision.Model) { m.GoogleKeyJSON = g.keyFile(private, "/authenticate") }
	}
	file := func(content string) func(*revision.Model) {
		return func(m *revision.Model) {
			m.GoogleKeyJSON, m.TokenExchange.GDCH.KeyPath = "", filepath.Join(t.TempDir(), "key.json")
			rig.Must(t, os.WriteFile(m.TokenExchange.GDCH.KeyPath, []byte(content), 0o600))
		}
	}
	for name, c := range map[string]struct {
		change func(*revision.Model)
		want   string
	}{
		"PKCS 8":           {with(asPEM("PRIVATE KEY", pkcs8)), signedIn},
		"parameters first": {with(asPEM("EC PARAMETERS", []byte{6, 0}) + g.sec1(g.key)), signedIn},
		"a file":           {file("\uFEFF" + g.config().GoogleKeyJSON + "\r\n"), signedIn},
		"unverified":       {func(m *revision.Model) { m.TLS = revision.TLS{InsecureSkipVerify: true} }, signedIn},
		"untrusted":        {func(m *revision.Model) { m.TLS = revision.TLS{} }, "/authenticate: its certificate is from an unknown authority"},
		"another key":      {with(g.sec1(newKey(t, elliptic.P256()))), "signing in to Google Distributed Cloud: cannot verify [redacted]"},
		"another curve":    {with(g.sec1(newKey(t, elliptic.P384()))), "not a P-256 key"},
		"another file":     {file(`{"type":"hidden"}`), "not JSON of the type gdch_service_account"},
		"no key":           {func(m *revision.Model) { m.GoogleKeyJSON = "" }, "the key is missing"},
		"a redirect":       {func(m *revision.Model) { m.GoogleKeyJSON = g.keyFile(g.sec1(g.key), "/moved") }, "answers with a redirect"},
	} {
		cfg := g.config()
		c.change(cfg)
		if got := caller(t, cfg)(); !strings.Contains(got, c.want) || strings.Contains(got, "hidden") {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

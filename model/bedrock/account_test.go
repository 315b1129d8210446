package bedrock_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

// workload points every source of credentials at this test, so that no metadata service is asked. It returns the profiles' file.
func workload(t *testing.T, role http.HandlerFunc) string {
	server, file := httptest.NewServer(role), filepath.Join(t.TempDir(), "credentials")
	t.Cleanup(server.Close)
	for _, name := range []string{"PROFILE", "WEB_IDENTITY_TOKEN_FILE", "CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_AUTHORIZATION_TOKEN", "CONTAINER_AUTHORIZATION_TOKEN_FILE"} {
		t.Setenv("AWS_"+name, "")
	}
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	t.Setenv("AWS_CONFIG_FILE", file+".config")
	return file
}

// verify recomputes Signature Version 4 from what arrived, as the service does.
func verify(t *testing.T, sent modeltest.Received, host, id, secret, token string) {
	t.Helper()
	date, got := sent.Header.Get("X-Amz-Date"), sent.Header.Get("Authorization")
	_, names, _ := strings.Cut(got, "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	arrived, headers := sent.Header.Clone(), ""
	arrived.Set("Host", host)
	for name := range strings.SplitSeq(names, ";") {
		headers += name + ":" + arrived.Get(name) + "\n"
	}
	if !strings.Contains(names, ";host;x-amz-date") || sent.Header.Get("X-Amz-Security-Token") != token {
		t.Errorf("sent %v", sent.Header)
	}
	canonical := fmt.Sprintf("POST\n%s\n%s\n%s\n%s\n%x", strings.ReplaceAll(sent.URL.EscapedPath(), "%", "%25"), sent.URL.RawQuery, headers, names, sha256.Sum256([]byte(sent.Body)))
	scope := date[:min(8, len(date))] + "/eu-west-1/bedrock/aws4_request"
	key := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	if want := fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%x", id, scope, names, key); got != want {
		t.Errorf("\ngot  %s\nwant %s", got, want)
	}
}

func TestStaticKeysSignTheRequest(t *testing.T) {
	workload(t, func(http.ResponseWriter, *http.Request) { t.Error("the role was asked") })
	p := bt.Start(t, adapter(profileARN), func(cfg *revision.Model) {
		cfg.APIKey, cfg.AWSAccessKeyID, cfg.AWSSecretKey, cfg.AWSSessionToken = "", "ID\n", "secret\n", "session"
		cfg.Headers, cfg.BaseURL = map[string]string{"host": "bedrock.example", "content-type": "application/json; charset=utf-8"}, cfg.BaseURL+"?team=a"
	})
	verify(t, p.Sent(model.Request{System: strings.Repeat("long ", 10_000)}), "bedrock.example", "ID", "secret", "session")

	_, err := bt.Start(t, adapter(claude), func(cfg *revision.Model) { cfg.APIKey, cfg.AWSAccessKeyID = "", "ID" }).Try(model.Request{})
	bt.Fails(t, err, "set both")
	_, err = bt.Start(t, adapter(claude), func(cfg *revision.Model) { cfg.APIKey, cfg.IgnoreEnv = "", true }).Try(model.Request{})
	bt.Fails(t, err, "names no credentials")
}

func TestWorkloadCredentials(t *testing.T) {
	var asked atomic.Int32
	file := workload(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			http.Error(w, "denied", http.StatusForbidden)
			return
		}
		fmt.Fprint(w, `{"AccessKeyId":"ROLE","SecretAccessKey":"secret","Token":"session","Expiration":"2999-01-01T00:00:00Z"}`)
	})
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("[default]\nstray-secret\n")
	p := bt.Start(t, adapter(claude), func(cfg *revision.Model) { cfg.APIKey = "" })
	host := strings.TrimPrefix(p.URL, "http://")
	if _, err := p.Try(model.Request{}); err == nil || !strings.Contains(err.Error(), "denied") || strings.Contains(err.Error(), "stray-secret") {
		t.Errorf("got %v", err)
	}
	for range 2 {
		verify(t, p.Sent(model.Request{}), host, "ROLE", "secret", "session")
	}
	if asked.Load() != 2 {
		t.Errorf("the role was asked %d times", asked.Load())
	}
	write("[default]\naws_access_key_id = PROFILE\naws_secret_access_key = other\n")
	p = bt.Start(t, adapter(claude), func(cfg *revision.Model) { cfg.APIKey = "" })
	verify(t, p.Sent(model.Request{}), strings.TrimPrefix(p.URL, "http://"), "PROFILE", "other", "")
}

func TestTheInstancesRoleCanBeTurnedOff(t *testing.T) {
	workload(t, func(http.ResponseWriter, *http.Request) { t.Error("a role was asked for") })
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "")
	cfg := adapter(claude).Config(modeltest.Serve(t, bt.OK(adapter(claude))).URL)
	m, err := adapter(claude).New(cfg, &model.Options{Env: revision.MapEnv(map[string]string{"AWS_EC2_METADATA_DISABLED": "TRUE"})})
	if err != nil {
		t.Fatal(err)
	}
	_, err = m.Generate(t.Context(), &model.Request{Messages: []*model.Message{modeltest.User("hello")}}, func(model.Delta) {})
	bt.Fails(t, err, "no AWS credentials")
}

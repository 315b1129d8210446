package awskeys_test

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/awskeys"
	"github.com/bridle/bridle/internal/testkit/rig"
)

const profiles = `
[profile base]
aws_access_key_id = base
aws_secret_access_key = s
[profile role]
role_arn = allowed
source_profile = base
[profile denied]
role_arn = denied
source_profile = base
[profile process]
credential_process = echo '{"Version":1,"AccessKeyId":"process","SecretAccessKey":"s"}'
[profile garbled]
credential_process = echo leaked-secret
[profile sso]
sso_start_url = fresh
sso_region = eu-west-1
sso_account_id = 1
sso_role_name = r
[profile expired]
sso_start_url = stale
sso_region = eu-west-1
sso_account_id = 1
sso_role_name = r
[profile empty]
aws_acess_key_id = misspelt
`

// serve stands in for STS, SSO and the machine's roles, and points every source of credentials at itself.
func serve(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("RoleArn") == "allowed" && strings.Contains(r.Header.Get("Authorization"), "Credential=base/"):
			fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
		case r.Header.Get("X-Amz-Sso_bearer_token") == "fresh":
			fmt.Fprint(w, `{"roleCredentials":{"accessKeyId":"sso","secretAccessKey":"s","sessionToken":"t","expiration":4102444800000}}`)
		case r.FormValue("RoleArn") == "denied":
			w.WriteHeader(http.StatusForbidden)
		default:
			t.Errorf("asked for %s", r.URL)
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	cache := filepath.Join(home, ".aws", "sso", "cache")
	rig.Must(t, os.MkdirAll(cache, 0o700))
	for token, year := range map[string]int{"fresh": 2100, "stale": 2020} {
		login := fmt.Appendf(nil, `{"accessToken":%q,"expiresAt":"%d-01-01T00:00:00Z"}`, token, year)
		rig.Must(t, os.WriteFile(filepath.Join(cache, fmt.Sprintf("%x.json", sha1.Sum([]byte(token)))), login, 0o600))
	}
	rig.Must(t, os.WriteFile(filepath.Join(home, "config"), []byte(profiles), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(home, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(home, "absent"))
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_ENDPOINT_URL_SSO", server.URL)
	t.Setenv("HTTPS_PROXY", server.URL) // so that not even a mistake reaches AWS
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL)
}

func TestAProfileGivesItsOwnIdentityOrAnError(t *testing.T) {
	serve(t)
	for profile, failure := range map[string]string{
		"base": "", "role": "", "process": "", "sso": "",
		"denied": "403", "garbled": "no valid JSON", "expired": "expired", "empty": "names none", "absent": "failed to get",
	} {
		t.Setenv("AWS_PROFILE", profile)
		source, err := awskeys.Find(os.LookupEnv, awskeys.Options{Anonymous: true})
		rig.Must(t, err)
		keys, err := source.Retrieve(t.Context())
		if failure == "" && (err != nil || keys.AccessKeyID != profile) {
			t.Errorf("%s: got %q, %v", profile, keys.AccessKeyID, err)
		}
		if _, cause, _ := strings.Cut(fmt.Sprint(err), `"`+profile+`"`); !strings.Contains(cause, failure) || strings.Contains(cause, "leaked") {
			t.Errorf("%s: got %q, %v", profile, keys.AccessKeyID, err)
		}
	}
}

func TestFixedKeysAskNobody(t *testing.T) {
	serve(t)
	t.Setenv("AWS_PROFILE", "absent")
	source, err := awskeys.Find(os.LookupEnv, awskeys.Options{ID: "id\n", Secret: "s"})
	rig.Must(t, err)
	if keys, err := source.Retrieve(t.Context()); err != nil || keys.AccessKeyID != "id" {
		t.Errorf("got %q, %v", keys.AccessKeyID, err)
	}
}

package s3client_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/s3client"
	"github.com/bridle/bridle/internal/testkit/rig"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// identityServices stands in for STS and for the EKS Pod Identity agent.
func identityServices(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.FormValue("WebIdentityToken") == "jwt" && r.FormValue("RoleArn") == "role":
		fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
			<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>web</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
			<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult>
			</AssumeRoleWithWebIdentityResponse>`)
	case r.Header.Get("Authorization") == "jwt":
		fmt.Fprint(w, `{"AccessKeyId": "pod", "SecretAccessKey": "s", "Expiration": "2100-01-01T00:00:00Z"}`)
	default:
		http.NotFound(w, r)
	}
}

func TestCredentials(t *testing.T) {
	services := httptest.NewServer(http.HandlerFunc(identityServices))
	defer services.Close()
	t.Setenv("HTTPS_PROXY", services.URL) // so that not even a mistake reaches AWS
	token := file(t, "jwt")
	webIdentity := []string{"AWS_WEB_IDENTITY_TOKEN_FILE=" + token, "AWS_ROLE_ARN=role"}
	for want, variables := range map[string][]string{
		"keys":    append([]string{"AWS_ACCESS_KEY_ID=keys\n", "AWS_SECRET_ACCESS_KEY=s"}, webIdentity...),
		"web":     webIdentity,
		"pod":     {"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + services.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + token},
		"profile": {"AWS_PROFILE=work"},
		"":        nil,
	} {
		t.Run("id="+want, func(t *testing.T) {
			for _, pair := range os.Environ() {
				if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
					t.Setenv(name, "")
				}
			}
			profiles := file(t, "[work]\naws_access_key_id = profile\naws_secret_access_key = s\n")
			for _, pair := range append(variables, "AWS_ENDPOINT_URL="+services.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+services.URL,
				"AWS_SHARED_CREDENTIALS_FILE="+profiles, "AWS_CONFIG_FILE="+profiles+".config") {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			client, err := s3client.New(os.LookupEnv, nil)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := client.GetCreds(); err != nil || got.AccessKeyID != want {
				t.Errorf("got access key %q, %v", got.AccessKeyID, err)
			}
		})
	}
}

// Signing a URL shows where a request would go, without sending it.
func TestAddressing(t *testing.T) {
	for _, test := range []struct {
		variables   []string
		opts        *s3client.Options
		url, region string
	}{
		{[]string{"AWS_REGION=eu-west-1"}, nil, "https://bucket.s3.dualstack.eu-west-1.amazonaws.com/key", "eu-west-1"},
		{[]string{"AWS_ENDPOINT_URL=http://s3.test:9000/"}, nil, "http://s3.test:9000/bucket/key", "us-east-1"},
		{[]string{"AWS_ENDPOINT_URL=http://a.test", "AWS_ENDPOINT_URL_S3=https://b.test", "AWS_DEFAULT_REGION=auto"}, nil, "https://b.test/bucket/key", "auto"},
		{[]string{"AWS_ENDPOINT_URL=http://a.test", "AWS_REGION=a"}, &s3client.Options{Endpoint: "http://b.test", Region: "b"}, "http://b.test/bucket/key", "b"},
	} {
		client, err := s3client.New(rig.LookupIn(append(test.variables, "AWS_ACCESS_KEY_ID=i", "AWS_SECRET_ACCESS_KEY=s")), test.opts)
		if err != nil {
			t.Fatal(err)
		}
		// A canceled context rules out any request.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := client.GetCreds(); err != nil {
			t.Fatal(err)
		}
		signed, err := client.PresignedGetObject(ctx, "bucket", "key", time.Minute, nil)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(signed.String(), test.url+"?") || !strings.Contains(signed.Query().Get("X-Amz-Credential"), "/"+test.region+"/") {
			t.Errorf("got %s, want %s in %s", signed, test.url, test.region)
		}
	}
}

func TestCABundle(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	reach := func(bundle string) error {
		env := rig.LookupIn([]string{"AWS_CA_BUNDLE=" + bundle, "AWS_ACCESS_KEY_ID=i", "AWS_SECRET_ACCESS_KEY=s"})
		client, err := s3client.New(env, &s3client.Options{Endpoint: server.URL, Attempts: 1})
		if err == nil {
			_, err = client.BucketExists(t.Context(), "bucket")
		}
		return err
	}
	if err := reach(file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))); err != nil {
		t.Error(err)
	}
	for bundle, want := range map[string]string{"": "certificate", file(t, "text"): "no PEM", "absent": "AWS_CA_BUNDLE"} {
		if err := reach(bundle); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("bundle %q: got %v, want %q", bundle, err, want)
		}
	}
}

func TestASessionTokenStaysWithItsOwnHosts(t *testing.T) {
	env := rig.LookupIn([]string{"AWS_ENDPOINT_URL=http://own.test/", "AWS_ACCESS_KEY_ID=i", "AWS_SECRET_ACCESS_KEY=s", "AWS_SESSION_TOKEN=token"})
	for endpoint, want := range map[string]string{"": "token", "http://own.test": "token", "https://s3.eu-west-1.amazonaws.com": "token", "https://other.test": ""} {
		client, err := s3client.New(env, &s3client.Options{Endpoint: endpoint})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := client.GetCreds(); err != nil || got.SessionToken != want {
			t.Errorf("%q gets the token %q, %v", endpoint, got.SessionToken, err)
		}
	}
}

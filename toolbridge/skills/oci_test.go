package skills_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/bcrypt"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/skills"
)

// A registry is the CNCF Distribution server with a password, behind a proxy that can damage its answers.
type registry struct {
	*httptest.Server
	t      *testing.T
	repo   *remote.Repository
	damage atomic.Value // a string, whose first letter changes in every answer
}

const withPassword = "htpasswd: {realm: test, path: users}"

func serveRegistry(t *testing.T, authSettings string) *registry {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	rig.Must(t, err)
	cmd := exec.CommandContext(t.Context(), rig.Program(t, "docker-registry"), "serve", "config.yml")
	cmd.Env, cmd.Dir = []string{}, tt.Write(t, t.TempDir(), map[string]string{
		"users": "me:" + string(hash),
		"config.yml": "version: 0.1\nstorage: {inmemory: {}}\nhttp: {net: unix, addr: socket, relativeurls: true}\n" +
			"auth: {" + authSettings + "}\n",
	})
	rig.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", filepath.Join(cmd.Dir, "socket"))
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if conn, err := dial(t.Context(), "", ""); err == nil {
			conn.Close()
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	r := &registry{t: t}
	r.Server = httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: dial},
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "registry" },
		ModifyResponse: func(response *http.Response) error {
			body, err := io.ReadAll(response.Body)
			if word, _ := r.damage.Load().(string); word != "" {
				body = bytes.ReplaceAll(body, []byte(word), []byte("X"+word[1:]))
			}
			response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
	})
	t.Cleanup(r.Close)
	address := r.Listener.Addr().String()
	r.repo, err = remote.NewRepository(address + "/team/pods")
	rig.Must(t, err)
	r.repo.PlainHTTP = true
	r.repo.Client = &auth.Client{Cache: auth.NewCache(), Credential: auth.StaticCredential(address, auth.Credential{Username: "me", Password: "secret"})}
	return r
}

func (r *registry) blob(mediaType, title string, data []byte) oci.Descriptor {
	descriptor := content.NewDescriptorFromBytes(mediaType, data)
	rig.Must(r.t, r.repo.Push(r.t.Context(), descriptor, bytes.NewReader(data)))
	if title != "" {
		descriptor.Annotations = map[string]string{oci.AnnotationTitle: title}
	}
	return descriptor
}

func (r *registry) document(mediaType string, document any) oci.Descriptor {
	data, err := json.Marshal(document)
	rig.Must(r.t, err)
	return r.blob(mediaType, "", data)
}

func (r *registry) image(layers ...oci.Descriptor) oci.Descriptor {
	return r.document(oci.MediaTypeImageManifest, oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest,
		Config: r.blob(oci.MediaTypeImageConfig, "", []byte("{}")), Layers: layers,
	})
}

func (r *registry) source(manifest oci.Descriptor) revision.Source {
	return revision.Source{OCI: r.repo.Reference.String() + "@" + manifest.Digest.String()}
}

func TestOCI(t *testing.T) {
	t.Parallel()
	r := serveRegistry(t, withPassword)
	login := fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, r.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("me:secret")))
	env := tt.Env(map[string]string{"HOME": tt.Write(t, t.TempDir(), map[string]string{".docker/config.json": login})})
	h := newHost(t, env)

	base := r.blob(oci.MediaTypeImageLayerGzip, "", skills.Gzip(t, skills.Tar(t, "SKILL.md="+podsSkill, "old=1")))
	one, two := r.image(base), r.image(base, r.blob(oci.MediaTypeImageLayer, "", skills.Tar(t, ".wh.old=", "run*=second")))
	h.gets(r.source(two), "run*=second")

	artifact := r.image(r.blob(oci.MediaTypeImageLayer, "SKILL.md", []byte(podsSkill)), r.blob("text/plain", "docs/a.md", []byte("loose")))
	h.gets(r.source(artifact), "docs/a.md=loose")

	index := func(first, second oci.Platform) revision.Source {
		a, b := one, two
		a.Platform, b.Platform = &first, &second
		return r.source(r.document(oci.MediaTypeImageIndex, oci.Index{
			Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{a, b},
		}))
	}
	foreign := oci.Platform{OS: "linux", Architecture: "s390x"}
	h.gets(index(foreign, oci.Platform{OS: "linux", Architecture: runtime.GOARCH}), "run*=second")
	h.gets(index(oci.Platform{OS: "unknown", Architecture: "unknown"}, foreign), "run*=second")

	tagged := revision.Source{OCI: r.repo.Reference.String()}
	rig.Must(t, r.repo.Tag(t.Context(), one, "latest"))
	h.gets(tagged, "old=1")
	rig.Must(t, r.repo.Tag(t.Context(), two, "latest"))
	h.gets(tagged, "run*=second")

	_ = newHost(t, tt.Env(nil)).refuses(r.source(one), "credential not found")
	_ = h.refuses(r.source(content.NewDescriptorFromBytes("", []byte("never pushed"))), "not found")
	for word, manifest := range map[string]oci.Descriptor{"second": two, "schemaVersion": two, "loose": artifact} {
		r.damage.Store(word)
		_ = newHost(t, env).refuses(r.source(manifest), "mismatch")
	}
	r.Close()
	h.gets(r.source(two), "run*=second")
}

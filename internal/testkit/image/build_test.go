//go:build image && linux

package image

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

const version = "v0.0.0-image-test"

// A built is the image, unpacked.
type built struct {
	root   string
	Config struct {
		User            string
		Env, Entrypoint []string
		Labels          map[string]string
	}
}

// build runs "make image" on stand-ins for the base images, which borrow this machine's programs and Go caches.
func build(t *testing.T) *built {
	dir := t.TempDir()
	engine := []string{rig.Program(t, "buildah"), "--storage-driver=vfs", "--root=" + dir + "/images", "--runroot=" + dir + "/run"}
	buildah := func(args ...string) string {
		t.Helper()
		return rig.Output(t, exec.Command(engine[0], append(engine[1:], args...)...))
	}
	rig.Output(t, exec.Command("testdata/stand-in", dir))
	container := buildah("from", "scratch")
	buildah("copy", container, dir+"/base", "/")
	buildah("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
	buildah("commit", container, "localhost/base")
	buildah("config", "--env=PATH=/host/go/bin:/bin", "--env=GOMODCACHE=/host/modules", "--env=GOCACHE=/host/cache", "--env=GOPROXY=off", container)
	buildah("commit", container, "localhost/go")

	goEnv := func(name string) string { return rig.Output(t, exec.Command("go", "env", name)) }
	args := []string{
		"--isolation=chroot", "--pull-never", "--build-arg=GO_IMAGE=localhost/go", "--build-arg=BASE_IMAGE=localhost/base",
		"--volume=" + goEnv("GOROOT") + ":/host/go:ro", "--volume=" + goEnv("GOMODCACHE") + ":/host/modules:ro",
		"--volume=" + goEnv("GOCACHE") + ":/host/cache", "--volume=" + dir + "/packages:/host/packages:ro",
	}
	makeImage := exec.Command("make", "-C", "../../..", "image", "IMAGE=localhost/bridle", "VERSION="+version,
		"ENGINE="+strings.Join(engine, " "), "ARGS="+strings.Join(args, " "))
	makeImage.Env = append(os.Environ(), "TMPDIR="+dir)
	rig.Output(t, makeImage)

	var inspected struct{ OCIv1 built }
	rig.Must(t, json.Unmarshal([]byte(buildah("inspect", "--type=image", "localhost/bridle")), &inspected))
	inspected.OCIv1.root = filepath.Clean(buildah("mount", buildah("from", "--pull-never", "localhost/bridle")))
	return &inspected.OCIv1
}

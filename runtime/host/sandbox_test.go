package host_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/host"
)

func TestAgentsFilesAreNeverLoadedAsManifests(t *testing.T) {
	opts := options(t)
	folder := filepath.Dir(opts.Manifests[0])
	opts.Manifests, opts.DataDir = []string{folder}, filepath.Join(folder, "data")
	if _, err := host.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "would be loaded as manifests") {
		t.Errorf("got %v", err)
	}
	opts.DataDir = filepath.Join(folder, ".data")
	start(t, opts)
}

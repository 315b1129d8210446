package snapshot

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestOpen(t *testing.T) {
	for location, want := range map[string]string{
		"data/":                 "data",
		"file:///var/my%20data": "/var/my data",
		"s3://bucket":           "s3://bucket/",
		"S3://bucket/a/b/":      "s3://bucket/a/b/",
	} {
		store, err := Open(location, nil)
		rig.Must(t, err)
		var got string
		if store.Remote() {
			got = store.(*s3Store).url(store.(*s3Store).root)
		} else {
			got = filepath.ToSlash(store.(*dirStore).root)
		}
		if got != want {
			t.Errorf("%s opened %s, want %s", location, got, want)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	for _, test := range []struct{ location, variable, want string }{
		{"", "", "empty"},
		{"gs://bucket", "", "gs://"},
		{"file://host/path", "", "file:///"},
		{"s3:/bucket", "", "s3://bucket/prefix"},
		{"~/sessions", "", "full path"},
		{"s3://", "", "s3://bucket/path"},
		{"s3://id:hunter2@bucket/a", "", "AWS_ACCESS_KEY_ID"},
		{"s3://bucket/a/../b", "", "prefix"},
		{"s3://bucket--use1-az4--x-s3", "", "directory buckets"},
		{"s3://bucket", "AWS_MAX_ATTEMPTS=0", "AWS_MAX_ATTEMPTS"},
		{"s3://bucket", "AWS_ENDPOINT_URL=127.0.0.1:9000", "http://HOST"},
		{"s3://bucket", "AWS_ENDPOINT_URL=http://id:hunter2@127.0.0.1", "password"},
		{"s3://bucket", "AWS_SECRET_ACCESS_KEY=hunter2", "both"},
	} {
		_, err := Open(test.location, rig.LookupIn([]string{test.variable}))
		wantError(t, err, nil, test.want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows a secret", err)
		}
	}
}

package rig

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	s3AccessKey = "bridle-test"
	s3SecretKey = "bridle-test-secret"
)

// An S3Server is an S3 server with one empty bucket.
type S3Server struct {
	URL    string        // http://127.0.0.1:PORT
	Bucket string        // the bucket's name
	Client *minio.Client // for looking at objects and changing them

	server *server
	launch func(*server)
}

// S3 starts a MinIO server. That takes about a second, so let subtests share one, each with its own prefix.
func S3(t testing.TB) *S3Server {
	t.Helper()
	return startS3(t, launchMinIO)
}

// SeaweedFS is S3 with that server, which takes several seconds to start.
func SeaweedFS(t testing.TB) *S3Server {
	t.Helper()
	return startS3(t, launchSeaweedFS)
}

func startS3(t testing.TB, launch func(*server)) *S3Server {
	t.Helper()
	s := &S3Server{Bucket: "bridle", server: newServer(t), launch: launch}
	s.URL = s.server.url()
	s.Start()
	var err error
	s.Client, err = minio.New(s.server.address, &minio.Options{
		Creds:  credentials.NewStaticV4(s3AccessKey, s3SecretKey, ""),
		Region: "us-east-1",
	})
	Must(t, err)
	Must(t, s.makeBucket(t.Context()))
	return s
}

// makeBucket tries again, because on a busy machine a server can report itself healthy and still fail the first attempt.
func (s *S3Server) makeBucket(ctx context.Context) (err error) {
	for range 50 {
		err = s.Client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{})
		if err == nil || minio.ToErrorResponse(err).Code == minio.BucketAlreadyOwnedByYou {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

// Stop kills the server.
func (s *S3Server) Stop() { s.server.stop() }

// Start brings a stopped server back, with the same address and objects.
func (s *S3Server) Start() {
	s.server.t.Helper()
	s.launch(s.server)
}

func launchMinIO(s *server) {
	s.t.Helper()
	env := []string{
		"MINIO_ROOT_USER=" + s3AccessKey, "MINIO_ROOT_PASSWORD=" + s3SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off",
		"MINIO_CI_CD=on", // or it sets aside gigabytes for buffers
	}
	s.start(s.command(env, Program(s.t, "minio"), "server", "--quiet", "--address", s.address, "data"), "/minio/health/cluster")
}

func launchSeaweedFS(s *server) {
	s.t.Helper()
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.port=" + s.port(), "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	freePort := func() string {
		_, port, _ := net.SplitHostPort(freeAddress(s.t))
		return port
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		if part != "s3" {
			args = append(args, "-"+part+".port="+freePort())
		}
		port := freePort()
		args = append(args, "-"+part+".port.grpc="+port)
		s.t.Cleanup(func() { os.Remove("/tmp/seaweedfs-" + part + "-grpc-" + port + ".sock") }) // no flag moves it
	}
	env := []string{"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey}
	s.start(s.command(env, Program(s.t, "weed"), args...), "/healthz")
}

// Location returns s3://BUCKET/prefix.
func (s *S3Server) Location(prefix string) string { return "s3://" + s.Bucket + "/" + prefix }

// Env returns the NAME=VALUE pairs that lead a process to the server.
func (s *S3Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey,
	}
}

// LookupEnv is Env in the form of os.LookupEnv.
func (s *S3Server) LookupEnv(name string) (string, bool) { return LookupIn(s.Env())(name) }

// LookupIn returns an os.LookupEnv for NAME=VALUE pairs, of which the last for a name counts.
func LookupIn(pairs []string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, pair := range slices.Backward(pairs) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

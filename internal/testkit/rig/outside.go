package rig

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
)

// StartS3 is S3 for a program that is not a test. The server keeps its data under dir, and runs until stop is called.
func StartS3(dir string) (server *S3Server, stop func(), err error) {
	t, done := &outsideTests{dir: dir}, make(chan struct{})
	go func() {
		defer close(done)
		server = S3(t)
	}()
	<-done
	if t.err != nil {
		t.cleanUp()
	}
	return server, t.cleanUp, t.err
}

// outsideTests has the methods of testing.TB that starting a server calls. As in a test, a failure ends the goroutine.
type outsideTests struct {
	testing.TB
	dir      string
	cleanups []func()
	err      error
}

func (t *outsideTests) Helper()                          {}
func (t *outsideTests) Context() context.Context         { return context.Background() }
func (t *outsideTests) Cleanup(f func())                 { t.cleanups = append(t.cleanups, f) }
func (t *outsideTests) Fatal(args ...any)                { t.Fatalf("%s", fmt.Sprint(args...)) }
func (t *outsideTests) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *outsideTests) Fatalf(format string, args ...any) {
	t.err = fmt.Errorf(format, args...)
	runtime.Goexit()
}

func (t *outsideTests) TempDir() string {
	dir, err := os.MkdirTemp(t.dir, "rig-")
	Must(t, err)
	return dir
}

func (t *outsideTests) cleanUp() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

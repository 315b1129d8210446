package snapshot

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// TestFullDisk fills a real file system: a small one, which a copy of the test mounts in a namespace of its own.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	const mountVariable = "BRIDLE_TEST_MOUNT"
	dir := os.Getenv(mountVariable)
	if dir == "" {
		child := exec.Command(os.Args[0], "-test.run=^TestFullDisk$")
		child.Env = append(os.Environ(), mountVariable+"="+t.TempDir())
		child.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		output, err := child.CombinedOutput()
		if (child.Process == nil || strings.Contains(string(output), "cannot mount")) && os.Getenv("CI") != "true" {
			t.Skipf("this system allows no mount in a user namespace: %v", err)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64k"); err != nil {
		t.Fatal("cannot mount:", err)
	}
	store, text := Dir(dir), strings.Repeat("x", 10_000)
	ballast := write(t, store, "ballast", Head{}, text, text)
	var head Head
	var texts []string
	for {
		next, err := store.Append(t.Context(), "a", head, records(text))
		if errors.Is(err, syscall.ENOSPC) {
			wantError(t, err, nil, "free some space")
			break
		}
		rig.Must(t, err)
		head, texts = next, append(texts, text)
	}
	wantLog(t, store, "a", head, texts...)
	rig.Must(t, store.Delete(t.Context(), "ballast", ballast))
	wantLog(t, store, "a", write(t, store, "a", head, text), append(texts, text)...)
}

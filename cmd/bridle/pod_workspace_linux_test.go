package main

import (
	"path/filepath"
	"testing"
	"time"
)

func TestAPodsWorkspaceEndsWithItsChat(t *testing.T) {
	c, data := newCluster(t), t.TempDir()
	env := []string{"BRIDLE_WORKSPACE_TOOLS=true", "BRIDLE_DATA_DIR=" + data}
	a := c.pod("", env...)
	for _, chat := range []string{"kept", "reused", "deleted"} {
		a.say(chat, `call bash {"command":"echo private >`+chat+`"}`)
	}
	wantText(t, answerOf(a.say("reused", `call bash {"command":"cat reused ../*/kept"}`)), "private", "No such file")
	c.controller.PurgeChat("ada", "reused")
	wantText(t, answerOf(a.say("reused", `call read_file {"file_path":"reused"}`)), "no such file")

	c.controller.DeleteChat("ada", "deleted")
	a.kill()
	b := c.pod("", env...)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		left, _ := filepath.Glob(filepath.Join(data, "workspaces/*/deleted"))
		if len(left) == 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s was not freed", left)
		}
	}
	wantText(t, answerOf(b.say("kept", `call read_file {"file_path":"kept"}`)), "private")
}

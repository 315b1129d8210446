package playground_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// TestRevisionsInBrowser runs "bridle dev" on testdata/desk, and has testdata/revisions.mjs edit that.
func TestRevisionsInBrowser(t *testing.T) {
	t.Parallel()
	var failures, flakyCalls atomic.Int32
	actor := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if len(request.Results()) > 0 {
			return scripted.Say("Done.\n" + strings.Repeat("\nThe order is on its way.\n", 20)), nil
		}
		switch request.Prompt() {
		case "Look it up":
			_, rest, _ := strings.Cut(request.System, "Look up order ")
			return call("find_order", "order", rest[:len("one")]), nil
		case "Look it up twice":
			return call("find_order", "order", "flaky"), nil
		case "Refund it":
			return call("refund", "order", "one"), nil
		case "Read the skill":
			return call("load_skill", "name", "refunds"), nil
		case "Fail":
			return nil, &model.ProviderError{Status: http.StatusBadRequest, Message: fmt.Sprint("mistake ", failures.Add(1))}
		}
		return scripted.Say("Hello."), nil
	})
	tools := testmcp.Serve(t, nil, testmcp.Fixed("refund", "refunded"), testmcp.Tool{Name: "find_order", Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		if strings.Contains(string(arguments), "flaky") && flakyCalls.Add(1) > 1 {
			return "", errors.New("the database is locked")
		}
		return "shipped", nil
	}})
	control := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stop" {
			tools.Close()
		} else if err := tools.Start(); err != nil {
			t.Error(err)
		}
	}))
	defer control.Close()

	work := t.TempDir()
	rig.Must(t, os.CopyFS(work, os.DirFS("testdata")))
	_, address := startDev(t, rig.Command(t, work, []string{"OPENAI_API_KEY=" + apiKey}, "dev", "-f", "desk", "-f", "platform.yaml", "--port", "0", "--store", "store",
		"--model", "openai/scripted", "--url", "default-model-config="+actor.Serve(t), "--url", "shop="+tools.URL))
	playScript(t, work, "revisions.mjs", map[string]string{"address": address, "stopTools": control.URL + "/stop", "startTools": control.URL + "/start"})
}

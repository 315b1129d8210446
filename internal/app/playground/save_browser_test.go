package playground_test

import (
	"net/http/httptest"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testmcp"
)

func TestBrowserSavesWhatEachTurnRan(t *testing.T) {
	t.Parallel()
	actors := &cast{}
	model := httptest.NewServer(actors.handler())
	t.Cleanup(model.Close)
	browse(t, t.TempDir(), "save.mjs", model.URL, testmcp.Serve(t, nil, actors.tools()...).URL, "")
}

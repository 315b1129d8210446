package revision_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func written(config string) (digest, file string) {
	const card = `{"name":"a"}`
	digest = fmt.Sprintf("%x", sha256.Sum256([]byte(`{"card":`+card+`,"config":`+config+`}`)))
	return digest, `{"digest":"` + digest + `","config":` + config + `,"card":` + card + `}`
}

// This is what a release would have stored that wrote other empty fields, and saw no credential in the URL.
func TestAStoredRevisionIsVerifiedByItsBytes(t *testing.T) {
	const address = "https://s.example/mcp?api_key=abc"
	digest, file := written(`{"http_tools":[{"params":{"url":"` + address + `"}}],"model":{"model":"m","type":"ollama"},"stream":false}`)
	earlier, err := revision.Decode([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	if earlier.Digest != digest || string(earlier.Encode()) != file {
		t.Errorf("it came back as %s", earlier.Encode())
	}
	current := parse(t, `{"http_tools":[{"params":{"url":"`+address+`"}}],"model":{"model":"m","type":"ollama"}}`).Revision
	resolved, err := current.ResolveEarlier(earlier, nil)
	if err != nil || resolved.Config.HTTPTools[0].Params.URL != address {
		t.Errorf("got %+v, %v", resolved, err)
	}
}

func TestAStoredRevisionOfALaterReleaseIsNotRunInPart(t *testing.T) {
	_, file := written(`{"curfew":"22:00","model":{"model":"m","type":"ollama"}}`)
	if _, err := revision.Decode([]byte(file)); err == nil || !strings.Contains(err.Error(), "curfew") {
		t.Errorf("got %v", err)
	}
}

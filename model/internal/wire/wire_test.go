package wire_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

func TestPayloads(t *testing.T) {
	const a, b = `{"a":1}`, `{"b":2}`
	long := `{"a":"` + strings.Repeat("x", 40<<10) + `"}`
	for body, want := range map[string][]string{
		"":                        nil,
		"\uFEFF\n" + a + "\n" + b: {a, b},
		": ping\r\nevent: x\r\ndata: " + a + "\r\n\r\ndata:[DONE]": {a, "[DONE]"},
		"data: " + a + "\ndata: " + b + "\n":                       {a, b},
		"data: {\"a\":\ndata: 1}\n\n":                              {a},
		"data: " + long + "\n\n":                                   {long},
	} {
		var got []string
		for payload, err := range wire.Payloads(iotest.OneByteReader(strings.NewReader(body))) {
			rig.Must(t, err)
			got = append(got, string(payload))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%.80q: got %.80q", body, got)
		}
	}
}

func TestAnswersThatAreNoReply(t *testing.T) {
	for body, want := range map[string]string{
		"": "cut short", `{"a":`: "cut short", "<html>": "check the base URL", `error: {"message":"busy"}`: "busy",
	} {
		_, err := wire.Whole(&http.Response{Body: io.NopCloser(strings.NewReader(body))})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", body, err, want)
		}
	}
}

func TestABodyCanBeSentAgain(t *testing.T) {
	for _, size := range []int{1, 64 << 10} {
		body := wire.Body{[]byte("["), bytes.Repeat([]byte("1"), size), []byte("]")}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
		body.Attach(request)
		for range 2 {
			got, err := io.ReadAll(request.Body)
			rig.Must(t, err)
			if len(got) != size+2 || request.ContentLength != int64(size+2) {
				t.Errorf("got %d bytes, announced as %d, want %d", len(got), request.ContentLength, size+2)
			}
			request.Body, err = request.GetBody()
			rig.Must(t, err)
		}
	}
}

func TestArgumentsKeepTheirDigits(t *testing.T) {
	const want = `{"id":12345678901234567890}`
	for _, member := range []string{want, fmt.Sprintf("%q", want)} {
		if got := wire.ArgumentsOf([]byte(member)); got != want {
			t.Errorf("%s: got %s", member, got)
		}
	}
}

func TestEndpoint(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.Error(w, `{"error":{"message":"slow down"}}`, http.StatusTooManyRequests)
			return
		}
		fmt.Fprintf(w, `{"seen":%q}`, r.URL.RequestURI()+" "+r.Header.Get("Authorization"))
	}))
	defer server.Close()
	cfg := &revision.Model{APIKey: "key\n"}
	endpoint, err := wire.NewEndpoint(cfg, nil, wire.BearerKey(cfg), server.URL+"/v1/chat/?team=a", "/chat")
	rig.Must(t, err)
	var answer map[string]string
	rig.Must(t, endpoint.Call(t.Context(), "", "/embed?n=1", wire.Body{[]byte("{}")}, &answer))
	if want := "/v1/embed?n=1&team=a Bearer key"; answer["seen"] != want {
		t.Errorf("got %q, want %q", answer["seen"], want)
	}
	err = endpoint.Call(t.Context(), "", "/list", nil, &answer)
	if failure, ok := errors.AsType[*model.ProviderError](err); !ok || failure.Status != http.StatusTooManyRequests {
		t.Errorf("got %v", err)
	}
}

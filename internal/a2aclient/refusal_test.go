package a2aclient

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyProofIsARefusal(t *testing.T) {
	for _, c := range []struct {
		code    int
		body    string
		refused bool
	}{
		{400, "Bad Request", false},
		{403, "user session expired", false},
		{409, `{"error":{"code":409,"message":"conflict"}}`, false},
		{502, `{"error":{"code":-32602}}`, false},
		{404, "", true},
		{400, `{"error":{"code":-32602}}`, true},
		{400, `{"error":{"code":400,"details":[{"reason":"UNSUPPORTED_OPERATION","domain":"a2a-protocol.org"}]}}`, true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.code) }))
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
		_, err := transport{&Options{}}.RoundTrip(request)
		if refused(err) != c.refused {
			t.Errorf("%v: refused is %t", err, !c.refused)
		}
		server.Close()
	}
}

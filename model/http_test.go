package model_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

func post(url string) error {
	response, err := model.NewHTTPClient(&revision.Model{}, nil).Post(url, "application/json", strings.NewReader("{}"))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestFormsOfRetryAfter(t *testing.T) {
	for _, c := range []struct {
		header      http.Header
		least, most time.Duration
	}{
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, 250 * time.Millisecond, 250 * time.Millisecond},
		{http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}, 30 * time.Minute, time.Hour},
		{http.Header{"Retry-After": {"1e99"}}, 24 * time.Hour, 24 * time.Hour},
		{http.Header{"Retry-After": {"-5"}}, 0, 0},
	} {
		err := post(modeltest.Serve(t, modeltest.Response{Status: http.StatusTooManyRequests, Header: c.header}).URL)
		if failure, ok := errors.AsType[*model.ProviderError](err); !ok || failure.RetryAfter < c.least || failure.RetryAfter > c.most {
			t.Errorf("%v: got %#v", c.header, failure)
		}
	}
}

func TestAnErrorDoesNotRepeatTheBearerToken(t *testing.T) {
	server := modeltest.Serve(t, modeltest.JSON(http.StatusUnauthorized, `{"error":{"message":"token-from-a-sign-in has expired"}}`))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer token-from-a-sign-in")
	_, err = model.NewHTTPClient(&revision.Model{}, nil).Do(request)
	if err == nil || !strings.HasSuffix(err.Error(), "401: [redacted] has expired") {
		t.Errorf("got %v", err)
	}
}

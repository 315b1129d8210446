package push

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"golang.org/x/net/http/httpguts"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
)

const sendTimeout = 10 * time.Second

// client follows no redirect, which could lead to an address that is not allowed.
var client = &http.Client{
	Transport: httpx.Transport(revision.TLS{}), Timeout: sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A receiver is where and how notifications are sent. It is stored only sealed, since even the URL may be a key.
type receiver struct {
	URL         string `json:"url"`
	Token       string `json:"token,omitzero"`
	Scheme      string `json:"scheme,omitzero"`
	Credentials string `json:"credentials,omitzero"`
	// Legacy means that it was set over A2A 0.3, and reads that version.
	Legacy bool `json:"legacy,omitzero"`
	// Account is the one that set it, as for runtime.WithAccount.
	Account string `json:"account,omitzero"`
}

func (r *receiver) checkHeaders() error {
	switch {
	case !httpguts.ValidHeaderFieldValue(r.Token + r.Credentials):
		return errors.New("the token or the credentials have a character that no header may hold")
	case r.Credentials != "" && !httpguts.ValidHeaderFieldName(r.Scheme):
		return errors.New("credentials need a scheme, such as Bearer")
	}
	return nil
}

// send posts a task. Its error has nothing of the URL but the host, and nothing of the response but the status.
func (r *receiver) send(ctx context.Context, task *a2a.Task) error {
	var payload any = a2a.StreamResponse{Event: task}
	if r.Legacy {
		payload = a2av0.FromV1Task(task)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the address is no URL")
	}
	request.Header.Set("Content-Type", "application/json")
	if r.Token != "" { // a2a-go has one name for it, and the other SDKs another
		request.Header.Set("A2A-Notification-Token", r.Token)
		request.Header.Set("X-A2A-Notification-Token", r.Token)
	}
	if r.Credentials != "" {
		request.Header.Set("Authorization", r.Scheme+" "+r.Credentials)
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL.Host, httpx.Cause(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered HTTP %d", request.URL.Host, response.StatusCode)
	}
	return nil
}

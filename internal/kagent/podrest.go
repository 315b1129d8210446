package kagent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	// podTokens is where the pod's service account token is mounted, as kagent-token.
	podTokens    = "/var/run/secrets/tokens"
	maxErrorBody = 1 << 10
)

// A restClient calls the REST API of a 0.x controller on behalf of one agent. It is safe for concurrent use.
type restClient struct {
	base      *url.URL
	app       string
	tokenFile string
	http      *http.Client
}

func newRESTClient(controller *Controller) (*restClient, error) {
	base, err := controller.address()
	if err != nil {
		return nil, err
	}
	return &restClient{
		base: base, app: revision.AppName(controller.PodAgent), tokenFile: filepath.Join(cmp.Or(controller.IdentityDir, podTokens), "kagent-token"),
		http: httpx.Client(httpx.Transport(revision.TLS{})),
	}, nil
}

// A request is one call of the REST API.
type request struct {
	method string
	path   []string
	query  url.Values
	user   string
	body   any // nil for none
	reply  any // nil discards it
}

// An envelope is what most replies come in.
type envelope[T any] struct {
	Data T `json:"data"`
}

func isNotFound(err error) bool { return httpx.Status(err) == http.StatusNotFound }

// fromAPI tells an error of kagent's handlers from that of a router which does not know the path.
func fromAPI(err error) bool {
	status, ok := errors.AsType[*httpx.StatusError](err)
	return ok && bytes.HasPrefix(bytes.TrimSpace(status.Body), []byte("{"))
}

// isRefused reports whether the controller has certainly not acted on a request, and would not on another try.
func isRefused(err error) bool {
	status, ok := errors.AsType[*httpx.StatusError](err)
	return ok && status.Code < http.StatusInternalServerError
}

// repeat is do for a request that is safe to send again.
func (c *restClient) repeat(ctx context.Context, r request) error {
	retryable := func(err error) bool { return !isRefused(err) }
	return retry.Do(ctx, attempts, retry.Backoff(firstWait, maxBackoff), retryable, func() error { return c.do(ctx, r) })
}

// do sends a request once.
func (c *restClient) do(ctx context.Context, r request) error {
	if err := c.exchange(ctx, r); err != nil {
		return fmt.Errorf("kagent's controller, %s /%s: %w", r.method, strings.Join(r.path[:min(2, len(r.path))], "/"), err)
	}
	return nil
}

func (c *restClient) exchange(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	outgoing, err := c.newRequest(ctx, r)
	if err != nil {
		return err
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return httpx.Cause(err) // the URL can hold a share's token
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return readStatus(response)
	}
	if r.reply == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return json.UnmarshalRead(response.Body, r.reply, textx.LenientJSON())
}

func (c *restClient) newRequest(ctx context.Context, r request) (*http.Request, error) {
	address := *c.base
	address.RawQuery = r.query.Encode()
	for _, segment := range r.path {
		// The controller's router unescapes and cleans a path before it matches it, and its database takes no NUL.
		if segment == "" || segment == "." || segment == ".." || strings.ContainsAny(segment, "/\x00") {
			return nil, &httpx.StatusError{Code: http.StatusBadRequest, Text: fmt.Sprintf("%.100q cannot be an id", segment)}
		}
		address.Path = strings.TrimSuffix(address.Path, "/") + "/" + segment
	}
	var body []byte
	if r.body != nil {
		var err error
		body, err = json.Marshal(r.body, textx.LenientJSON())
		if err != nil {
			return nil, err
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("X-Agent-Name", c.app)
	if r.user != "" {
		outgoing.Header.Set("X-User-Id", r.user)
	}
	// The kubelet rotates the token. A controller that needs one refuses the call without it.
	if token, err := os.ReadFile(c.tokenFile); err == nil {
		outgoing.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	httpx.Prepare(outgoing)
	return outgoing, nil
}

func readStatus(response *http.Response) error {
	status := httpx.ReadStatus(response, maxErrorBody)
	status.Text = strings.Join(strings.Fields(status.Text), " ")
	var reply struct {
		Error string `json:"error"`
	}
	if json.Unmarshal(status.Body, &reply) == nil && reply.Error != "" {
		status.Text = reply.Error
	}
	return status
}

package modeltest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/model"
)

func failure(status int) Response {
	return JSON(status, `{"error":{"message":"the provider's own words"},"message":"the provider's own words"}`)
}

// begun returns a stream that has sent some of its text, and no more.
func (t *trial) begun() Response {
	t.stream = true
	response := t.render(Answer{Text: []string{"All ", "is ", "well."}})
	last := slices.IndexFunc(response.Frames, func(frame []byte) bool { return strings.Contains(string(frame), "well.") })
	response.Frames = slices.Clip(response.Frames[:last])
	return response
}

func (t *trial) retry() { t.model = model.WithRetries(t.model, &t.opts) }

func failureCases() []contractCase {
	return []contractCase{
		{"a reply cut anywhere is whole or an error", true, func(t *trial) {
			whole := t.render(Answer{Text: []string{"One ", "two."}, Calls: twoCalls()})
			var cuts []Response
			for i, frame := range whole.Frames {
				for _, keep := range []int{0, len(frame) / 2} {
					frames := append(slices.Clone(whole.Frames[:i]), frame[:keep])
					cuts = append(cuts, Response{Header: whole.Header, Frames: frames}, Response{Header: whole.Header, Frames: frames, Abort: true})
				}
			}
			t.serve(cuts...)
			for i := range cuts {
				reply, err := t.try(model.Request{Tools: twoTools()})
				if err == nil && (reply.Text != "One two." || !sameCalls(reply.Calls, twoCalls())) || err != nil && !errors.Is(err, model.ErrCutShort) {
					t.Errorf("cut after %q (abort: %v): got %+v, %v", cuts[i].Frames, cuts[i].Abort, reply, err)
				}
			}
		}},
		{"a retry streams no text twice", false, func(t *trial) {
			cut := t.begun()
			t.serve(cut, t.fine())
			t.retry()
			if reply := t.ask(model.Request{}); reply.Text != "All is well." || t.streamed().Text != "All is " {
				t.Errorf("got %q, streamed as %q", reply.Text, t.streamed().Text)
			}
		}},
		{"an error in mid-stream is reported and retried", false, func(t *trial) {
			broken := t.begun()
			broken.Frames = append(broken.Frames, t.StreamError)
			t.serve(broken, broken, t.fine())
			if reply, err := t.try(model.Request{}); err == nil || !strings.Contains(strings.ToLower(err.Error()), "overloaded") {
				t.Errorf("got %+v, %v", reply, err)
			}
			t.retry()
			t.ask(model.Request{})
		}},
		{"a request lost on a kept connection is sent again only as a retry", false, func(t *trial) {
			t.serve(t.fine(), Response{Drop: true}, t.fine())
			t.ask(model.Request{})
			if reply, err := t.try(model.Request{}); err == nil {
				t.Errorf("with retries off, it was sent again and got %+v", reply)
			}
			t.serve(t.fine(), Response{Drop: true}, t.fine())
			t.retry()
			t.ask(model.Request{})
			t.ask(model.Request{})
		}},
		{"silence times out", false, func(t *trial) {
			stalled := t.begun()
			stalled.Hang = true
			t.opts.FirstByteTimeout, t.opts.IdleTimeout = 30*time.Millisecond, 30*time.Millisecond
			for _, response := range []Response{{Header: stalled.Header, Hang: true}, stalled} {
				t.serve(response)
				if reply, err := t.try(model.Request{}); !errors.Is(err, model.ErrTimeout) {
					t.Errorf("got %+v, %v", reply, err)
				}
			}
		}},
		{"text is streamed as it comes, and a cancel stops it", false, func(t *trial) {
			stalled := t.begun()
			stalled.Hang = true
			t.serve(stalled)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			request := &model.Request{Messages: []*model.Message{User("hello")}, Stream: true}
			if reply, err := t.model.Generate(ctx, request, func(model.Delta) { cancel() }); !errors.Is(err, context.Canceled) {
				t.Errorf("got %+v, %v", reply, err)
			}
		}},
		{"a reply has a size limit", true, func(t *trial) {
			t.opts.MaxReplyBytes = 10_000
			t.serve(t.render(Answer{Text: []string{strings.Repeat("x", 20_000)}}))
			if _, err := t.try(model.Request{}); !errors.Is(err, model.ErrReplyTooLarge) {
				t.Errorf("got %v", err)
			}
		}},
		{"overflow has its own class", true, func(t *trial) {
			t.serve(t.Overflow)
			t.retry()
			_, err := t.try(model.Request{})
			if n := len(t.server.Requests()); !errors.Is(err, model.ErrContextOverflow) || errors.Is(err, model.ErrRejected) || n != 1 {
				t.Errorf("got %v after %d requests", err, n)
			}
		}},
		{"statuses are retried or not, and carry the provider's message", true, func(t *trial) {
			for status, attempts := range map[int]int{400: 1, 403: 1, 404: 1, 429: 4, 500: 4, 503: 4, 529: 4} {
				t.serve(failure(status))
				t.retry()
				_, err := t.try(model.Request{})
				if err == nil || !strings.Contains(err.Error(), "the provider's own words") || strings.Contains(err.Error(), testKey) ||
					errors.Is(err, model.ErrRejected) != (status == http.StatusBadRequest) || len(t.server.Requests()) != attempts {
					t.Errorf("status %d: got %v after %d requests", status, err, len(t.server.Requests()))
				}
			}
		}},
		{"Retry-After is read", true, func(t *trial) {
			throttled := failure(http.StatusTooManyRequests)
			throttled.Header.Set("Retry-After", "7")
			t.serve(throttled)
			_, err := t.try(model.Request{})
			if reported, ok := errors.AsType[*model.ProviderError](err); !ok || reported.RetryAfter != 7*time.Second {
				t.Errorf("got %#v", err)
			}
		}},
	}
}

package model_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// waits returns the waits between the attempts on a model that always fails with cause, in a synctest bubble.
func waits(ctx context.Context, cause error, opts *model.Options) ([]time.Duration, error) {
	var gaps []time.Duration
	last := time.Now()
	failing := scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		gaps, last = append(gaps, time.Since(last)), time.Now()
		return nil, cause
	})
	_, err := model.WithRetries(failing, opts).Generate(ctx, &model.Request{}, nil)
	return gaps[1:], err
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		cause := &model.ProviderError{Status: http.StatusServiceUnavailable, Message: "sk-secret is busy"}
		gaps, err := waits(t.Context(), cause, &model.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		if len(gaps) != 3 || !errors.Is(err, cause) || !strings.Contains(err.Error(), "4 attempts") {
			t.Fatalf("got %v after waits of %v", err, gaps)
		}
		for i, gap := range gaps {
			if longest := time.Second << i; gap < longest/2 || gap > longest {
				t.Errorf("wait %d is %v", i, gap)
			}
		}
		if !strings.Contains(log.String(), "status 503") || strings.Contains(log.String(), "sk-secret") {
			t.Errorf("logged %s", &log)
		}
	})
}

func TestTheCallerHearsOfEachWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failing := scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
			return nil, &model.ProviderError{Status: http.StatusTooManyRequests, Message: "sk-secret", RetryAfter: 7 * time.Second}
		})
		var heard []model.Notice
		request := &model.Request{Notify: func(notice model.Notice) { heard = append(heard, notice) }}
		_, _ = model.WithRetries(failing, &model.Options{Retries: 2}).Generate(t.Context(), request, nil)
		want := model.Notice{Text: "the model's request failed (status 429); trying again in 7s", Wait: 7 * time.Second, Attempt: 2}
		if len(heard) != 2 || heard[1] != want {
			t.Errorf("heard %+v", heard)
		}
	})
}

func TestANoticeNamesAShortWaitAndNoMissingStatus(t *testing.T) {
	failing := scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return nil, &model.ProviderError{Message: "sk-secret", RetryAfter: 2 * time.Millisecond}
	})
	var heard string
	request := &model.Request{Notify: func(notice model.Notice) { heard = notice.Text }}
	_, _ = model.WithRetries(failing, &model.Options{Retries: 1}).Generate(t.Context(), request, nil)
	if heard != "the model's request failed (an error inside the reply); trying again in 2ms" {
		t.Errorf("heard %q", heard)
	}
}

func TestRetryAfterIsHonouredUpToACap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for asked, want := range map[time.Duration]time.Duration{7 * time.Second: 7 * time.Second, time.Hour: time.Minute} {
			gaps, _ := waits(t.Context(), &model.ProviderError{Status: http.StatusTooManyRequests, RetryAfter: asked}, &model.Options{Retries: 1})
			if len(gaps) != 1 || gaps[0] != want {
				t.Errorf("asked for %v, waited %v", asked, gaps)
			}
		}
	})
}

func TestWhenRetriesStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := &model.ProviderError{Status: http.StatusTooManyRequests, RetryAfter: 30 * time.Second}
		if gaps, _ := waits(t.Context(), model.ErrTimeout, nil); len(gaps) != 1 {
			t.Errorf("a timeout is retried %d times", len(gaps))
		}
		if gaps, _ := waits(t.Context(), throttled, &model.Options{Retries: -1}); len(gaps) != 0 {
			t.Errorf("%d retries while they are off", len(gaps))
		}
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if gaps, err := waits(short, throttled, nil); len(gaps) != 0 || !errors.Is(err, throttled) {
			t.Errorf("with a near deadline: got %v after %v", err, gaps)
		}
		open, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if gaps, err := waits(open, throttled, nil); len(gaps) != 0 || !errors.Is(err, context.Canceled) {
			t.Errorf("canceled in a wait: got %v after %v", err, gaps)
		}
	})
}

func TestAGrammarDoesNotHideTools(t *testing.T) {
	server := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		reply := scripted.Say("prose")
		switch {
		case request.Output != nil:
			reply = scripted.Say("{}")
		case len(request.Messages) == 0:
			reply = scripted.Call("f", "{}")
		}
		reply.Usage.Input = 1
		return reply, nil
	})
	m := model.KeepToolsCallable(server, false)
	request := &model.Request{Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "f"}}}, Output: transcript.JSON("{}")}
	for _, requests := range []int{2, 1} { // the second time, the server is known
		if reply, err := m.Generate(t.Context(), request, nil); err != nil || len(reply.Calls) != 1 || reply.Usage.Input != requests {
			t.Fatalf("got %+v, %v", reply, err)
		}
	}
	request.Messages = []*model.Message{{Result: &transcript.Result{}}}
	if reply, err := m.Generate(t.Context(), request, nil); err != nil || reply.Text != "{}" || reply.Usage.Input != 2 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

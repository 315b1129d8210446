package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// busyWorld has a model that takes 100 ms of a bubble's time to follow its orders.
func busyWorld(t *testing.T) *world {
	w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		time.Sleep(100 * time.Millisecond)
		return followOrders(ctx, r)
	}))
	w.store = snapshot.Memory()
	return w
}

// post sends a message, and returns once it runs, waits or has been refused.
func (w *world) post(s *runtime.Session, in runtime.Input) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := w.try(s, in)
		done <- err
	}()
	synctest.Wait()
	return done
}

func (w *world) prompts() string {
	var prompts []string
	for _, request := range w.model.Requests() {
		prompts = append(prompts, request.Prompt())
	}
	return strings.Join(prompts, " ")
}

func TestMessagesRunInOrderUnlessTheirSenderHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := busyWorld(t)
		s, gone := w.session(), make(chan struct{})
		var results []<-chan error
		for i := range 12 {
			in := say(fmt.Sprint(i))
			if i < 2 || i == 5 {
				in.Gone = gone
			}
			results = append(results, w.post(s, in))
		}
		close(gone)
		for i, result := range results {
			if i == 1 || i == 5 {
				isError(t, <-result, context.Canceled)
			} else {
				isError(t, <-result, nil)
			}
		}
		equal(t, w.prompts(), "0 2 3 4 6 7 8 9 10 11")
	})
}

func TestMessageAnswersNoLaterQuestion(t *testing.T) {
	for _, replica := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w := busyWorld(t)
			s := w.session()
			asking := w.post(s, say(`ask_user {"questions":[{"question":"Shall I also delete the database?"}]}`))
			if replica {
				rt := w.runtime()
				rt.SetHost("elsewhere")
				s = rt.Session(ref)
			}
			isError(t, <-w.post(s, say("yes, go ahead with the temp files")), runtime.ErrWaiting)
			isError(t, <-asking, nil)
			w.complete(s, "no")
			lacks(t, w.lastRequest().Text(), "go ahead")
		})
	}
}

func TestSharesOfConcurrentTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := busyWorld(t)
		w.opts.Limits.ConcurrentTurns = 8
		rt := w.runtime()
		var admitted []<-chan error
		post := func(user, id string) <-chan error {
			return w.post(rt.Session(runtime.Ref{Agent: ref.Agent, ID: id, User: user}), say("hello"))
		}
		for range 4 {
			admitted = append(admitted, post("ada", "one"))
		}
		contains(t, fmt.Sprint(<-post("ada", "one")), "for one session is 4")
		admitted = append(admitted, post("ada", "two"), post("ada", "three"))
		contains(t, fmt.Sprint(<-post("ada", "four")), "for one user is 6")
		for _, result := range append(admitted, post("bob", "five")) {
			isError(t, <-result, nil)
		}
		isError(t, <-post("ada", "four"), nil)
	})
}

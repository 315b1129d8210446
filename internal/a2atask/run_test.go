package a2atask

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// Whenever a client joins and however slowly it reads, it ends up with the whole text, once.
func TestEveryFollowerGetsTheWholeText(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			r, texts, followers := NewRun(), make(chan string), 0
			follow := func(pace time.Duration) {
				followers++
				feed := r.Follow()
				go func() { texts <- readText(feed, pace) }()
			}
			follow(0)
			r.Begin(NewView(a2awire.JSON, &answerLayout{}, a2a.TaskInfo{TaskID: "t"}, &transcript.Entry{Started: &transcript.Started{}}))
			var whole strings.Builder
			for i := range 200 {
				piece := strconv.Itoa(i) + " "
				whole.WriteString(piece)
				r.update(func(v *View) []a2a.Event { return v.stream("", piece) })
				time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
				if random.IntN(40) == 0 {
					follow(time.Duration(random.IntN(300)) * time.Millisecond)
				}
			}
			whole.WriteString("never streamed")
			r.update(func(v *View) []a2a.Event {
				return v.apply(&transcript.Entry{Reply: &transcript.Reply{Text: whole.String()}})
			})
			follow(0)
			r.Conclude(r.Withhold(&transcript.Entry{Ended: &transcript.Ended{State: transcript.Completed}}))
			r.finish(nil)
			follow(0)
			for range followers {
				if got := <-texts; got != whole.String() {
					t.Errorf("seed %d: a follower got %q", seed, got)
				}
			}
		})
	}
}

func readText(f *Feed, pace time.Duration) (text string) {
	for event := range f.Events(context.Background()) {
		switch e := event.(type) {
		case *a2a.Task:
			text = a2awire.Answer(e)
		case *a2a.TaskArtifactUpdateEvent:
			text += a2awire.Text(e.Artifact.Parts)
		}
		time.Sleep(pace)
	}
	return text
}

package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

type entry = transcript.Entry

func user(text string) entry {
	return entry{Started: &transcript.Started{Parts: transcript.Text(text)}}
}

func reply(text string, callIDs ...string) entry {
	r := &transcript.Reply{Text: text}
	for _, id := range callIDs {
		r.Calls = append(r.Calls, transcript.Call{ID: id, Name: "tool", Arguments: "{}"})
	}
	return entry{Reply: r}
}

func result(id, text string) entry {
	return entry{Result: &transcript.Result{CallID: id, Name: id, Status: transcript.StatusOK, Parts: transcript.Text(text)}}
}

type session struct {
	*history.Thread
	t   *testing.T
	log transcript.Log
}

const excerptBytes = 32 << 10

func newSession(t *testing.T, entries ...entry) *session {
	s := &session{Thread: history.New("", excerptBytes), t: t}
	s.add(entry{Opened: &transcript.Opened{}})
	s.add(entries...)
	return s
}

func (s *session) add(entries ...entry) {
	for _, e := range entries {
		s.log.Append(&e, 0)
	}
	if err := s.CatchUp(&s.log, s.log.Len()); err != nil {
		s.t.Fatal(err)
	}
}

// summarize applies a cut, and returns what the summariser would have read.
func (s *session) summarize(cut history.Cut) string {
	summary, messages, err := s.Draft(&s.log, cut)
	if err != nil {
		s.t.Fatal(err)
	}
	summary.Text = "S"
	s.add(entry{Summary: summary})
	return history.Describe(messages)
}

func (s *session) shown() string { return history.Describe(s.SeenBy("")) }

func TestResultsFollowInTheOrderOfTheirCalls(t *testing.T) {
	elsewhere := reply("a subagent's")
	elsewhere.Thread = "kid"
	s := newSession(t, user("hi"), reply("", "a", "b"), elsewhere, result("b", "2"))
	rig.Equal(t, "the outcome", fmt.Sprint(len(s.Unanswered()), s.Unanswered()[0].ID), "1a")
	s.add(result("a", "1"))
	rig.Equal(t, "the history", s.shown(), "user: hi\nassistant called tool {}\nassistant called tool {}\nresult of a (ok): 1\nresult of b (ok): 2\n")
}

func TestAnotherAgentSeesNoReasoning(t *testing.T) {
	thought := reply("hello")
	thought.Reply.Reasoning = "hm"
	s := newSession(t, user("hi"), thought)
	rig.Equal(t, "the outcome", s.SeenBy("")[1].Reply.Reasoning, "hm")
	rig.Equal(t, "the outcome", s.SeenBy("kid")[1].Reply.Reasoning, "")
}

func TestALongResultIsAnExcerptThatCanBePaged(t *testing.T) {
	long := result("a", strings.Repeat("é", excerptBytes)+"\nneedle\n"+strings.Repeat("é", excerptBytes))
	s := newSession(t, user("hi"), reply("", "a"), long)
	rig.Equal(t, "the outcome", s.Excerpted(), true)
	rig.Equal(t, "the outcome", len(s.shown()) < excerptBytes && !strings.Contains(s.shown(), "needle"), true)
	for query, want := range map[history.Query]string{
		{Pattern: "^needle$"}: "[byte 65537] needle\n",
		{Pattern: "hay"}:      "[no matches]",
		{Offset: 1, Limit: 5}: "[bytes 0 to 4 of 131080]\néé",
	} {
		page, err := history.Page(long.Result, query, excerptBytes)
		rig.Equal(t, "the error", err, nil)
		rig.Equal(t, "the page", page, want)
	}
}

func TestCompactionByTurnsKeepsTheRequestAndRereadsTheOverlap(t *testing.T) {
	settings := &revision.Compaction{Interval: 2, OverlapSize: 1}
	s := newSession(t, user("1"), reply("a"), user("2"))
	_, due := s.Due(settings, true)
	rig.Equal(t, "due", due, false)
	s.add(reply("b"), user("3"))
	_, due = s.Due(settings, false)
	rig.Equal(t, "due", due, false)
	cut, due := s.Due(settings, true)
	rig.Equal(t, "due", due, true)
	rig.Equal(t, "the summariser's input", s.summarize(cut), "user: 1\nassistant: a\nuser: 2\nassistant: b\n")
	rig.Equal(t, "the history", s.shown(), "user: "+history.SummaryPreamble+"S\nuser: 3\n")

	s.add(reply("c"), user("4"), reply("d"), user("5"))
	cut, _ = s.Due(settings, true)
	rig.Equal(t, "the summariser's input", s.summarize(cut), "user: 2\nassistant: b\nuser: 3\nassistant: c\nuser: 4\nassistant: d\n")
}

func TestCompactionByTokensNeverPartsACallFromItsResult(t *testing.T) {
	s := newSession(t, user("hi"), reply("", "a"), result("a", "1"), reply("", "b"), result("b", "2"))
	cut, due := s.Due(&revision.Compaction{TokenThreshold: 1, EventRetentionSize: 1}, false)
	rig.Equal(t, "due", due, true)
	s.summarize(cut)
	rig.Equal(t, "the history", s.shown(), "user: "+history.SummaryPreamble+"S\nuser: hi\nassistant called tool {}\nresult of b (ok): 2\n")
}

func TestShrinkingTrimsThenSummarisesThenEnds(t *testing.T) {
	s := newSession(t, user("1"), reply("a"), user("2"), reply("", "a"), result("a", strings.Repeat("x", 30000)))
	var shrinker history.Shrinker
	var steps []string
	for range 10 {
		remedy := shrinker.AfterOverflow(s.Thread)
		switch {
		case remedy.Trimmed != nil:
			s.add(entry{Trimmed: remedy.Trimmed})
			steps = append(steps, "trim")
		case remedy != history.Remedy{}:
			s.summarize(remedy.Cut)
			steps = append(steps, "summary")
		}
	}
	rig.Equal(t, "the outcome", strings.Join(steps, " "), "trim trim summary summary")
	rig.Equal(t, "the history", s.shown(), "user: "+history.SummaryPreamble+"S\nuser: 2\n")
}

func TestAChangeIsTriedOnACopyAndReadsBackTheSame(t *testing.T) {
	s := newSession(t, user("1"), reply("a"), user("2"), user("3"), reply("", "a", "b"), result("a", strings.Repeat("x", 30000)), result("b", "2"))
	before, remedies := s.shown(), s.AfterRefusal()
	rig.Equal(t, "the remedies", len(remedies), 5)
	summary, _, err := s.Draft(&s.log, remedies[4].Cut)
	rig.Must(t, err)
	change := history.Change{Summary: summary, Trimmed: &transcript.Trimmed{Bytes: 100, LeftOut: remedies[1].Trimmed.LeftOut}}
	_, err = s.With(&s.log, history.Change{Trimmed: change.Trimmed})
	rig.Must(t, err)
	tried, err := s.With(&s.log, change)
	rig.Must(t, err)
	rig.Equal(t, "the history", s.shown(), before)
	s.add(change.Entries()...)
	rig.Equal(t, "the stored history", s.shown(), history.Describe(tried.SeenBy("")))
	rig.Contains(t, s.shown(), history.SummaryPreamble, "user: 3", "[Excerpt:", "result of b (ok): [The call ended")
}

func TestTheZeroTrimmedOfEarlierReleasesLeavesOutAllThatIsNew(t *testing.T) {
	s := newSession(t, user("1"), reply("", "a"), result("a", "x"), user("2"), entry{Trimmed: &transcript.Trimmed{}}, user("3"))
	rig.Equal(t, "the history", s.shown(), "user: 1\nassistant called tool {}\n"+
		"result of a (ok): [The call ended with status \"ok\". Its result is left out: the model's provider refused it.]\n"+
		"user: [A message is left out here: the model's provider refused it.]\nuser: 3\n")
}

package console

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestAReplyThatStartsOverIsNotPrintedTwice(t *testing.T) {
	for anew, want := range map[string]string{
		"The pod is crashing.": "The pod is crashing.\n",
		"The pod crashes.":     "The pod is cra\ncrashes.\n",
		"The pod isn't up.":    "The pod is cra\nisn't up.\n",
		"It crashes.":          "The pod is cra\nIt crashes.\n",
	} {
		for _, size := range []int{1, 5, len(anew), 0} { // 0: only the answer comes
			var out, notes strings.Builder
			p := &Printer{Out: &out, Err: &notes, Stream: true}
			p.Progress(conversation.Progress{Text: "The pod is cra", Whole: true})
			p.Progress(conversation.Progress{Rejoined: true})
			for at := 0; size > 0 && at < len(anew); at += size {
				p.Progress(conversation.Progress{Text: anew[at:min(at+size, len(anew))], Whole: at == 0})
			}
			p.Progress(conversation.Progress{Result: &transcript.Result{Name: "relayed", Status: transcript.StatusOK}})
			p.Finish(anew)
			rig.Equal(t, "the output", out.String(), want)
			rig.Equal(t, "a note says that the words changed", notes.Len() > 0, want != anew+"\n")
		}
	}
}

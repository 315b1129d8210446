package history

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func TestATextFileIsExcerptedAndASkillIsNot(t *testing.T) {
	long, thread := strings.Repeat("行\n", 10_000)+"end", New("", 32<<10)
	file := &transcript.Result{Parts: []transcript.Part{{Name: "app.log", Bytes: []byte(long)}, {Bytes: []byte("%PDF-" + long)}}}
	shown, cut := excerpt(file, thread.limitFor(file))
	if !cut || len(shown.Parts) != 2 || !strings.HasPrefix(shown.Parts[0].Text, "[file app.log]\n行") || !shown.Parts[1].IsFile() {
		t.Errorf("the model sees %.100q", transcript.Join(shown.Parts))
	}
	if page, err := Page(file, Query{Pattern: "^end"}, 1000); err != nil || !strings.HasSuffix(page, "] end\n") {
		t.Errorf("a search gave %q, %v", page, err)
	}
	skill := &transcript.Result{Name: toolbridge.LoadSkillTool, Parts: transcript.Text(long)}
	if _, cut := excerpt(skill, thread.limitFor(skill)); cut {
		t.Error("a skill of 40 KB was cut")
	}
}

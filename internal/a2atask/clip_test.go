package a2atask

import (
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestATaskIsBoundedHoweverManyResultsItHas(t *testing.T) {
	objects := `{"items":[` + strings.Repeat(`{"":0},`, 30_000) + `0]}`
	entries := []*transcript.Entry{{Started: &transcript.Started{}}}
	for i := range 100 {
		result := &transcript.Result{CallID: strconv.Itoa(i), Status: transcript.StatusOK, Parts: transcript.Text(objects), Structured: transcript.JSON(objects)}
		entries = append(entries, &transcript.Entry{Result: result})
		if i < 3 {
			entries = append(entries, &transcript.Entry{Reply: &transcript.Reply{Calls: []transcript.Call{{Arguments: objects}}}})
		}
	}
	var size a2awire.Size
	size.AddEvent(NewView(a2awire.Protobuf, NewAnswerLayout(), a2a.TaskInfo{}, entries...).Snapshot())
	if size.Values < 60_000 || size.Values > a2awire.MaxValues+1000 || size.Bytes > 2*maxShownInAll {
		t.Errorf("the task has %+v", size)
	}
}

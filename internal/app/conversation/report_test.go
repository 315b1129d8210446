package conversation

import (
	"reflect"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Observers take a Progress with no text for a call or a result.
func TestAPartialMessageWithNoTextIsNoProgress(t *testing.T) {
	var got []Progress
	r := newReporter(func(progress Progress) { got = append(got, progress) })
	for _, text := range []string{"", "Hello"} {
		message := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))
		message.SetMeta("kagent_adk_partial", true)
		r.event(&a2a.TaskStatusUpdateEvent{Status: a2a.TaskStatus{State: a2a.TaskStateWorking, Message: message}})
	}
	if want := []Progress{{Text: "Hello"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

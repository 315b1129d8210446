package a2aserver

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime"
)

// readInput checks a request and returns its message as the runtime takes it.
func readInput(request *a2a.SendMessageRequest, limit int) (in runtime.Input, err error) {
	message, config := request.Message, configOf(request)
	if message == nil {
		return in, a2atask.Invalid("the request has no message")
	}
	if err := checkHistoryLength(config.HistoryLength); err != nil {
		return in, err
	}
	in = runtime.Input{TaskID: string(message.TaskID), MessageID: message.ID, Metadata: scalars(message.Metadata)}
	in.Decisions, err = a2awire.ReadDecisions(message)
	if err != nil {
		return in, err
	}
	in.Parts, err = a2awire.ReadParts(message.Parts)
	if err != nil {
		return in, err
	}
	for i, part := range in.Parts { // a gRPC request has not been through Shield
		if _, depth := a2awire.Measure(part.Data); depth > a2awire.MaxDepth {
			return in, a2atask.Invalid("part %d: %v", i+1, a2awire.ErrTooDeep)
		}
	}
	if err := checkExpansion(a2awire.EncodedLen(in.Parts), limit); err != nil {
		return in, a2atask.Invalid("the message is too large: %v", err)
	}
	if len(in.Parts) == 0 && len(in.Decisions) == 0 {
		return in, a2atask.Invalid("the message has no parts")
	}
	return in, nil
}

func scalars(metadata map[string]any) map[string]string {
	texts := map[string]string{}
	for key, value := range metadata {
		switch v := value.(type) {
		case string, bool:
			texts[key] = fmt.Sprint(v)
		case float64:
			texts[key] = strconv.FormatFloat(v, 'f', -1, 64)
		}
	}
	return texts
}

func configOf(request *a2a.SendMessageRequest) *a2a.SendMessageConfig {
	return cmp.Or(request.Config, &a2a.SendMessageConfig{})
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return a2atask.Invalid("historyLength must not be negative")
	}
	return nil
}

func checkStatus(status string) error {
	if status != "" && string(a2a.TaskStateFromString(status)) != status && status != a2a.TaskStateUnspecified.String() {
		return a2atask.Invalid("status %.100q is no task state, such as %s", status, a2a.TaskStateWorking)
	}
	return nil
}

// withHistory returns the task with only the last messages of its history. A nil length keeps all.
func withHistory(task *a2a.Task, length *int) *a2a.Task {
	if length == nil {
		return task
	}
	shortened := *task
	shortened.History = slices.Clip(task.History[max(0, len(task.History)-*length):])
	return &shortened
}

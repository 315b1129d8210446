package a2aclient

import (
	"errors"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func TestDataCountsTowardsTheAnswersLimit(t *testing.T) {
	nulls := map[string]any{"items": make([]any, 100)}
	for name, artifact := range map[string]*a2a.Artifact{
		"data":     {Parts: a2a.ContentParts{a2a.NewDataPart(nulls)}},
		"metadata": {Metadata: nulls},
	} {
		if err := (&progress{limit: 1000}).apply(&a2a.TaskArtifactUpdateEvent{Artifact: artifact}); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

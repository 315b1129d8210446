package redact_test

import (
	"fmt"
	"testing"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestAMessageKeepsWhatMayBeAWordOrAName(t *testing.T) {
	for value, stays := range map[string]bool{
		"postgres": true, "not-needed": true, "postgres15": true, "prod-eu-west-1": true, "k8sadmin": true, "ServiceAccount": true,
		"s3cr3tP4ss": false, "9f86d081": false, "correct-horse-battery": false,
	} {
		r := redact.New(value, "another-credential-0123").ForMessages()
		want := redact.Mark
		if stays {
			want = value
		}
		for _, format := range []string{"is %s down? %s", `{"a":"%s","b":"%s"}`} {
			rig.Equal(t, value, r.Text(fmt.Sprintf(format, value, "another-credential-0123")), fmt.Sprintf(format, want, redact.Mark))
		}
	}
}

func TestDecisionsAreRedactedInACopy(t *testing.T) {
	given := []transcript.Decision{{Reason: key, Answers: [][]string{{"yes", key}}}}
	clean := redact.New(key).Decisions(given)[0]
	rig.Equal(t, "the copy", fmt.Sprint(clean.Reason, clean.Answers), "[redacted][[yes [redacted]]]")
	rig.Equal(t, "the original", given[0].Reason+given[0].Answers[0][1], key+key)
}

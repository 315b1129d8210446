package redact_test

import (
	"fmt"
	"runtime"
	"strings"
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

func TestRepeatsOfAKeyTakeMemoryOnce(t *testing.T) {
	const short, repeats = "9f86d081", 1 << 17
	text := strings.Repeat(short, repeats) + "%25252541" // each layer of escapes finds them all again
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	clean := redact.New(short).Text(text)
	runtime.ReadMemStats(&after)
	rig.Equal(t, "marks", strings.Count(clean, redact.Mark), repeats)
	if times := int(after.TotalAlloc-before.TotalAlloc) / len(text); times > 12 {
		t.Errorf("it allocated %d times the text", times)
	}
}

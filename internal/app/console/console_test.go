package console

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

func randomText(random *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(12) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestNoTextCommandsTheTerminal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := randomText(random, "a", " ", "é", "\x1b[", "\r", "\n", "\t", "\b", "\x7f", "\u009b", "\x9b", "\u202e", "\U000e0041", `\`, `"`)
		var encoded strings.Builder
		if err := JSON(&encoded, text); err != nil {
			t.Fatal(err)
		}
		for _, shown := range []string{Text(text), encoded.String()} {
			plain := strings.NewReplacer("\r\n", "", "\n", "", "\t", "").Replace(shown)
			if strings.ContainsFunc(plain, unicode.IsControl) || !utf8.ValidString(shown) {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
		for _, shown := range []string{Line(text), Brief(text, 5), Command(text)} {
			if strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Fatalf("%q is shown on one line as %q", text, shown)
			}
		}
		var decoded string
		if err := json.Unmarshal([]byte(encoded.String()), &decoded); err != nil || utf8.ValidString(text) && decoded != text {
			t.Fatalf("%q comes back from JSON as %q, %v", text, decoded, err)
		}
	}
}

func TestOrdinaryTextIsUntouched(t *testing.T) {
	const text = "שלום\u200f 👩\u200d💻\tname,size\r\n\\u001b"
	if got := Text(text); got != text {
		t.Errorf("Text = %q", got)
	}
	if got := Brief(" one\n two  three ", 9); got != "one two …" {
		t.Errorf("Brief = %q", got)
	}
}

func TestShellSplitsCommandIntoItsWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	random, words := rand.New(rand.NewPCG(3, 4)), []string{}
	for range 300 {
		words = append(words, randomText(random, "a", " ", "'", `"`, "$HOME", "`", `\`, "*", "~", "#", "é", "=", "{a,b}"))
	}
	output, err := exec.Command("sh", "-c", Command(append([]string{"printf", `%s\n`}, words...)...)).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(output) != want {
		t.Errorf("sh printed %q, %v; want %q", output, err, want)
	}
}

func TestStreamShowsTheAnswerOnce(t *testing.T) {
	type progress = conversation.Progress
	for name, test := range map[string]struct {
		events []progress
		want   string
	}{
		"in pieces":    {[]progress{{Text: "the "}, {Text: "answer"}, {Text: "the answer", Whole: true}}, "the answer\n"},
		"cut short":    {[]progress{{Text: "the "}}, "the answer\n"},
		"not streamed": {nil, "the answer\n"},
		"retried":      {[]progress{{Text: "a false start"}}, "a false start\nthe answer\n"},
		"after a call": {[]progress{{Text: "the "}, {Call: &transcript.Call{Name: "look"}}, {Text: "the answer"}}, "the \n→ look\nthe answer\n"},
	} {
		for stream, want := range map[bool]string{true: test.want, false: "the answer\n"} {
			var out, notes strings.Builder
			printer := &Printer{Out: &out, Err: &notes, Stream: stream}
			if stream {
				printer.Err = &out
			}
			for _, event := range test.events {
				printer.Progress(event)
			}
			printer.Finish("the answer")
			if out.String() != want {
				t.Errorf("%s, stream %v: got %q, want %q", name, stream, &out, want)
			}
		}
	}
}

func TestChoose(t *testing.T) {
	places := []string{"dev", "Prod"}
	for _, test := range []struct {
		question transcript.Question
		text     string
		want     []string
	}{
		{transcript.Question{Choices: places}, "2", []string{"Prod"}},
		{transcript.Question{Choices: places}, "prod", []string{"Prod"}},
		{transcript.Question{Choices: places}, "3", []string{"3"}},
		{transcript.Question{Choices: places}, "1,2", []string{"1,2"}},
		{transcript.Question{Choices: places, Multiple: true}, "1, prod", places},
		{transcript.Question{Choices: places, Multiple: true}, "dev, but later", []string{"dev, but later"}},
		{transcript.Question{Choices: []string{"3", "5"}}, "2", []string{"2"}},
	} {
		if got := choose(test.question, test.text); !slices.Equal(got, test.want) {
			t.Errorf("%q of %v gives %q, want %q", test.text, test.question.Choices, got, test.want)
		}
	}
}

func TestAnOrdinaryAnswerIsExactHoweverItIsCut(t *testing.T) {
	const answer = "name\tsize\r\n👩\u200d💻\té\r\n\r\nend\n"
	for cut := range answer {
		var out strings.Builder
		printer := &Printer{Out: &out, Stream: true}
		for _, piece := range []string{answer[:cut], answer[cut:]} {
			printer.write(piece)
		}
		printer.Finish(answer)
		if out.String() != answer {
			t.Errorf("cut at %d: got %q", cut, &out)
		}
	}
}

package console

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

const briefWidth = 120

// A Printer shows turns: answers on Out, and all else on Err.
type Printer struct {
	Out, Err io.Writer
	// Stream shows text as it comes, which includes what the agent says between tool calls.
	Stream bool
	// Quiet leaves out calls and results.
	Quiet bool

	shown   strings.Builder // of the current reply
	open    bool            // Out is in mid-line
	failure error
	// heldReturn says that a piece ended in \r, whose \n may be in the next one.
	heldReturn bool
}

// Progress shows what has just happened.
func (p *Printer) Progress(progress conversation.Progress) {
	switch {
	case progress.Warning != "":
		p.Note("warning: %s", Line(progress.Warning))
	case progress.Text == "":
		// A relayed answer streams before the result that holds it.
		if progress.Call != nil || progress.Result.Status != transcript.StatusOK {
			p.shown.Reset()
		}
		if !p.Quiet {
			p.Note("%s", Describe(progress))
		}
		p.endLine()
	case !p.Stream:
	case progress.Whole:
		p.complete(progress.Text)
	default:
		p.write(progress.Text)
	}
}

// Describe puts a call or a result on one line.
func Describe(progress conversation.Progress) string {
	var by string
	if progress.Agent != "" {
		by = strings.Repeat("  ", strings.Count(progress.Agent, "/")+1) + Line(progress.Agent) + " "
	}
	if call := progress.Call; call != nil {
		return by + "→ " + Brief(call.Name+" "+call.Arguments, briefWidth)
	}
	return by + "← " + Brief(progress.Result.Name, briefWidth) + " " + describeResult(progress.Result)
}

func describeResult(result *transcript.Result) string {
	text := Line(string(result.Status))
	if result.Elapsed > 0 {
		text += " in " + Elapsed(result.Elapsed)
	}
	if result.Status != transcript.StatusOK {
		text += ": " + Brief(transcript.Join(result.Parts), 2*briefWidth)
	}
	return text
}

// Finish ends a turn's output with whatever of the answer has not been shown. The answer may be empty.
func (p *Printer) Finish(answer string) {
	if answer != "" {
		p.complete(answer)
	}
	p.shown.Reset()
	p.endLine()
}

// Note writes a line of our own to Err.
func (p *Printer) Note(format string, args ...any) {
	p.endLine()
	fmt.Fprintln(p.Err, Text(fmt.Sprintf(format, args...)))
}

// Requests shows what a turn waits for. Arguments are shown in full, since they are what is approved.
func (p *Printer) Requests(requests []transcript.Request) {
	for _, request := range requests {
		who := "The agent"
		if request.Remote != nil {
			who = Line(request.Remote.Call.Name)
		} else if request.Agent != "" {
			who = Line(request.Agent)
		}
		if len(request.Questions) == 0 {
			p.Note("%s wants to call %s with %s", who, Line(request.Label()), Line(request.Call.Arguments))
		}
		for _, question := range request.Questions {
			p.Note("%s asks: %s", who, Line(question.Question))
			for i, choice := range question.Choices {
				p.Note("  %d. %s", i+1, Line(choice))
			}
		}
	}
}

// complete shows the rest of a reply, or all of it anew if a retry has made it differ from what was shown.
func (p *Printer) complete(whole string) {
	rest, continues := strings.CutPrefix(whole, p.shown.String())
	if !continues {
		p.shown.Reset()
		p.endLine()
	}
	p.write(rest)
}

func (p *Printer) write(text string) {
	if text == "" {
		return
	}
	p.shown.WriteString(text)
	p.open = !strings.HasSuffix(text, "\n")
	if p.heldReturn {
		text = "\r" + text
	}
	text, p.heldReturn = strings.CutSuffix(text, "\r")
	_, err := io.WriteString(p.Out, Text(text))
	p.failure = cmp.Or(p.failure, err)
}

// Failure returns the first error in writing an answer, as on a full disk.
func (p *Printer) Failure() error { return p.failure }

func (p *Printer) endLine() {
	if p.open {
		p.open, p.heldReturn = false, false
		fmt.Fprintln(p.Out)
	}
}

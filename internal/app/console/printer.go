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

	shown strings.Builder // of the current reply
	// rejoined means that the current reply may start over, and ahead is how much of shown it has yet to say again.
	rejoined bool
	ahead    int
	open     bool // Out is in mid-line
	failure  error
	// heldReturn says that a piece ended in \r, whose \n may be in the next one.
	heldReturn bool
}

// Progress shows what has just happened.
func (p *Printer) Progress(progress conversation.Progress) {
	switch {
	case progress.Warning != "":
		p.Note("warning: %s", Line(progress.Warning))
	case progress.Rejoined:
		p.rejoined = p.shown.Len() > 0
	case p.rejoined && progress.Result != nil && progress.Result.Status == transcript.StatusOK:
		// It holds a relayed answer that was cut, whose line it would break.
	case progress.Text == "":
		// A relayed answer streams before the result that holds it.
		if progress.Call != nil || progress.Result.Status != transcript.StatusOK {
			p.endReply()
		}
		if !p.Quiet {
			p.Note("%s", Describe(progress))
		}
		p.endLine()
	case !p.Stream:
	case progress.Whole:
		p.complete(progress.Text)
	default:
		p.extend(progress.Text)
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
	p.endReply()
	p.endLine()
}

func (p *Printer) endReply() {
	p.shown.Reset()
	p.rejoined, p.ahead = false, 0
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
	if p.rejoined {
		p.ahead = p.shown.Len()
		p.extend(whole)
		return
	}
	rest, continues := strings.CutPrefix(whole, p.shown.String())
	if !continues {
		p.shown.Reset()
		p.endLine()
	}
	p.write(rest)
}

// extend shows the next piece of a reply, but for what was shown before the reply started over.
// Where the new wording differs, it goes on from that word on a new line.
func (p *Printer) extend(piece string) {
	shown := p.shown.String()
	said, unsaid := shown[:len(shown)-p.ahead], shown[len(shown)-p.ahead:]
	same := 0
	for same < min(len(piece), len(unsaid)) && piece[same] == unsaid[same] {
		same++
	}
	if same == len(piece) || same == len(unsaid) {
		p.ahead -= same
		p.write(piece[same:])
		return
	}
	kept := shown[:strings.LastIndexAny(shown[:len(said)+same], " \n")+1]
	if words := strings.Fields(kept); len(words) > 0 {
		p.Note("note: the reply was cut, and goes on in other words after %q", Brief(strings.Join(words[max(len(words)-3, 0):], " "), briefWidth))
	} else {
		p.Note("note: the reply was cut, and starts over in other words")
	}
	p.shown.Reset()
	p.shown.WriteString(kept)
	p.ahead = 0
	p.write((said + piece)[len(kept):])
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

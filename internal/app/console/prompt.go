package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/bridle/bridle/runtime/transcript"
)

// maxLine is the length at which term.Terminal stops taking characters.
const maxLine = 4096

// IsTerminal reports whether all the files are terminals.
func IsTerminal(files ...*os.File) bool {
	for _, file := range files {
		if !term.IsTerminal(int(file.Fd())) {
			return false
		}
	}
	return true
}

// A Prompter reads lines from a terminal, with editing and history. Its methods return io.EOF for Ctrl-C and Ctrl-D.
type Prompter struct {
	in, out  *os.File
	terminal *term.Terminal
	printer  *Printer
}

// NewPrompter returns a prompter on a terminal's input and output.
func NewPrompter(in, out *os.File) *Prompter {
	return &Prompter{in: in, out: out, printer: &Printer{Err: out}, terminal: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, out}, "")}
}

// Read returns what was typed, trimmed. A paste, or a line that ends in a backslash, goes on to the next line.
// The terminal is raw only meanwhile, so that Ctrl-C is a signal during a turn.
func (p *Prompter) Read(prompt string) (string, error) {
	state, err := term.MakeRaw(int(p.in.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(p.in.Fd()), state) //nolint:errcheck // It fails only when the terminal is gone.
	if width, height, err := term.GetSize(int(p.out.Fd())); err == nil && width > 0 {
		_ = p.terminal.SetSize(width, height) // a broken terminal fails the read below
	}
	p.terminal.SetBracketedPasteMode(true)
	defer p.terminal.SetBracketedPasteMode(false)

	var lines []string
	cut := false
	for p.terminal.SetPrompt(prompt); ; {
		line, err := p.terminal.ReadLine()
		pasted := errors.Is(err, term.ErrPasteIndicator)
		if err != nil && !pasted {
			fmt.Fprint(p.out, "\r\n")
			return "", err
		}
		cut = cut || utf8.RuneCountInString(line) == maxLine
		if start, continued := strings.CutSuffix(line, `\`); pasted {
			lines = append(lines, line)
		} else if continued {
			lines = append(lines, start)
		} else if !cut {
			return strings.TrimSpace(strings.Join(append(lines, line), "\n")), nil
		} else {
			fmt.Fprintf(p.terminal, "Not sent: a line can have %d characters. Pipe a longer message to the command.\n", maxLine-1)
			lines, cut = nil, false
			p.terminal.SetPrompt(prompt)
			continue
		}
		p.terminal.SetPrompt("… ")
	}
}

// Decide asks the person about each request.
func (p *Prompter) Decide(requests []transcript.Request) ([]transcript.Decision, error) {
	decisions := make([]transcript.Decision, len(requests))
	for i, request := range requests {
		decisions[i].ID = request.ID
		if len(request.Questions) == 0 {
			p.printer.Requests(requests[i : i+1])
			if err := p.approve(&decisions[i]); err != nil {
				return nil, err
			}
		}
		for _, question := range request.Questions {
			one := request
			one.Questions = []transcript.Question{question}
			p.printer.Requests([]transcript.Request{one})
			text, err := p.ReadSome("Answer: ")
			if err != nil {
				return nil, err
			}
			decisions[i].Answers = append(decisions[i].Answers, choose(question, text))
		}
	}
	return decisions, nil
}

// ReadSome is Read until the person has typed something.
func (p *Prompter) ReadSome(prompt string) (text string, err error) {
	for text == "" && err == nil {
		text, err = p.Read(prompt)
	}
	return text, err
}

func (p *Prompter) approve(decision *transcript.Decision) error {
	for {
		text, err := p.Read("Approve? [y/n] ")
		switch strings.ToLower(text) {
		case "y", "yes":
			decision.Approved = true
			return nil
		case "n", "no":
			decision.Reason, err = p.Read("Reason (optional): ")
			return err
		}
		if err != nil {
			return err
		}
	}
}

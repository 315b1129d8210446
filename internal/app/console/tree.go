package console

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A Tree draws turns as delegation trees, with times and tokens.
type Tree struct {
	Out io.Writer
	// Full shows texts, arguments and results whole, and not just their start.
	Full bool
	// Whole, if it is set, returns the entry of which one is an abridged copy. It is called as each is drawn.
	Whole func(*transcript.Entry) (*transcript.Entry, error)

	abridged map[*transcript.Result]*transcript.Entry
	decided  map[string][]node
}

// Turn draws the turn with the given number.
func (t Tree) Turn(number int, turn *transcript.Turn) error {
	began := turn.Entries[0].Time
	fmt.Fprintf(t.Out, "Turn %d  %s  %s  %s  %s\n", number, turn.State(),
		began.Local().Format(time.DateTime), Elapsed(turn.Updated().Sub(began)), tokens(turn.Usage()))
	t.abridged, t.decided = map[*transcript.Result]*transcript.Entry{}, decisions(turn)
	for _, entry := range turn.Entries {
		if entry.Abridged && entry.Result != nil {
			t.abridged[entry.Result] = entry
		}
	}
	root := []node{{label: "user: ", content: turn.Entries[0]}}
	root = append(root, t.steps(turn.Tree())...)
	for _, entry := range turn.Entries {
		if summary := entry.Summary; summary != nil {
			root = append(root, node{label: "summary (" + tokens(summary.Usage) + "): " + t.text(summary.Text)})
		}
	}
	if asked := turn.Asked(); asked != nil {
		for _, request := range asked.Requests {
			root = append(root, node{label: "waiting for a person: " + t.text(request.Label()+" "+request.Call.Arguments)})
		}
	}
	if ended := turn.Ended(); ended != nil && ended.Message != "" {
		root = append(root, node{label: string(ended.State) + ": " + t.text(ended.Message)})
	}
	return t.draw(root, "")
}

type node struct {
	label    string
	content  *transcript.Entry // a message or result, which follows the label
	children []node
}

func (t Tree) steps(steps []*transcript.Step) []node {
	var nodes []node
	for _, step := range steps {
		reply := step.Entry.Reply
		label := fmt.Sprintf("%s (%s, %s)", strings.TrimSpace("model "+Line(reply.Model)), Elapsed(reply.Elapsed), tokens(reply.Usage))
		if reply.Relayed != "" {
			label = "relayed from " + Line(reply.Relayed)
		}
		if agent := step.Entry.Agent; agent != "" {
			label = Line(agent) + ", " + label
		}
		if reply.Text != "" {
			label += ": " + t.text(reply.Text)
		}
		nodes = append(nodes, node{label: label})
		for _, call := range step.Calls {
			nodes = append(nodes, t.call(call))
		}
	}
	return nodes
}

func (t Tree) call(call *transcript.CallNode) node {
	ending := "no result"
	if call.Result != nil {
		ending = string(call.Result.Status) + ", " + Elapsed(call.Result.Elapsed)
	}
	if call.Delegated != nil {
		label := fmt.Sprintf("agent %s (%s, %s): %s", Line(call.Call.Name), ending, tokens(usage(call.Steps)), t.text(call.Delegated.Request))
		return node{label: label, children: t.steps(call.Steps)}
	}
	tool := node{label: fmt.Sprintf("tool %s (%s): %s", Line(call.Call.Name), ending, t.text(call.Call.Arguments)), children: t.decided[call.Call.ID]}
	if call.Result != nil && len(call.Result.Parts) > 0 {
		tool.children = append(tool.children, node{content: cmp.Or(t.abridged[call.Result], &transcript.Entry{Result: call.Result})})
	}
	return tool
}

func usage(steps []*transcript.Step) (sum transcript.Usage) {
	for _, step := range steps {
		sum = sum.Plus(step.Entry.Reply.Usage)
		for _, call := range step.Calls {
			sum = sum.Plus(usage(call.Steps))
		}
	}
	return sum
}

func tokens(usage transcript.Usage) string {
	return fmt.Sprintf("%d in%s, %d out", usage.Input, Cached(usage.CachedInput, usage.CacheWrite), usage.Output)
}

// Cached returns what follows a count of tokens to tell the cache's part in it, or "" if it had none.
func Cached(read, written int) string {
	if read+written == 0 {
		return ""
	}
	return fmt.Sprintf(" [cache: %d read, %d written]", read, written)
}

func (t Tree) text(text string) string {
	if t.Full {
		return Text(text)
	}
	return Brief(text, briefWidth)
}

func (t Tree) draw(nodes []node, indent string) error {
	for i, n := range nodes {
		branch, below := "├─ ", "│  "
		if i == len(nodes)-1 {
			branch, below = "└─ ", "   "
		}
		content, err := t.content(n.content)
		if err != nil {
			return err
		}
		fmt.Fprintln(t.Out, indent+branch+strings.ReplaceAll(n.label+content, "\n", "\n"+indent+below))
		if err := t.draw(n.children, indent+below); err != nil {
			return err
		}
	}
	return nil
}

func (t Tree) content(entry *transcript.Entry) (_ string, err error) {
	if entry != nil && entry.Abridged && t.Whole != nil {
		entry, err = t.Whole(entry)
	}
	switch {
	case entry == nil:
		return "", err
	case entry.Started != nil:
		return t.text(transcript.Join(entry.Started.Parts)), nil
	}
	return t.text(transcript.Join(entry.Result.Parts)), nil
}

package playground

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	// maxChangeBytes is about how much of one diff is shown.
	maxChangeBytes = 64 << 10
	// contextRunes is how much shows at each end of a long stretch that has not changed.
	contextRunes = 120
)

// A change is a diff of two texts.
type change struct {
	Title string     `json:"title"`
	Lines []diffLine `json:"lines"`
}

type diffLine struct {
	// Sign is "+", "-" or " ", or "@" for a gap.
	Sign string `json:"sign"`
	// Spans is the line's text. The first has not changed, the second has, and so on in turn.
	Spans []string `json:"spans"`
}

// changesOf returns a change for each title under which the texts differ.
func changesOf(before, after map[string]string) (changes []change) {
	either := map[string]string{}
	maps.Copy(either, before)
	maps.Copy(either, after)
	for _, title := range slices.Sorted(maps.Keys(either)) {
		if lines := diffLines(before[title], after[title]); len(lines) > 0 {
			changes = append(changes, change{title, lines})
		}
	}
	return changes
}

func diffLines(before, after string) (lines []diffLine) {
	_, hunks, _ := strings.Cut(string(diff.Diff("before", asFile(before), "after", asFile(after))), "+++ after\n")
	room := map[string]int{"-": maxChangeBytes / 2, "+": maxChangeBytes / 2}
	var removed, added []string
	flush := func() {
		lines = append(lines, markWords(removed, added)...)
		removed, added = nil, nil
	}
	for line := range strings.Lines(hunks) {
		sign, text := line[:1], strings.TrimSuffix(line[1:], "\n")
		switch left := room[sign]; {
		case sign == "@" || sign == " ":
			flush()
			if min(room["-"], room["+"]) < 0 {
				return append(lines, diffLine{Sign: "@"})
			} else if sign == " " {
				lines = append(lines, diffLine{sign, []string{elide(text)}})
			} else if len(lines) > 0 {
				lines = append(lines, diffLine{Sign: sign})
			}
			continue
		case left < 0:
			continue
		case len(text) >= left:
			text = strings.ToValidUTF8(text[:left], "") + " ⋯"
		}
		room[sign] -= len(line)
		if sign == "-" {
			removed = append(removed, text)
		} else {
			added = append(added, text)
		}
	}
	flush()
	return lines
}

func asFile(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text + "\n")
}

// token is a word, or any other character. A Han character is a word.
var token = textx.Regexp(`(?s)\p{Han}|[\pN_\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Hangul}\p{Devanagari}\pM]+|.`)

// markWords returns the lines that were removed and those that took their place, with the words that differ.
func markWords(removed, added []string) []diffLine {
	before, after := token().FindAllString(strings.Join(removed, "\n"), -1), token().FindAllString(strings.Join(added, "\n"), -1)
	inBefore, inAfter := make([]bool, len(before)), make([]bool, len(after))
	if len(removed) > 0 && len(added) > 0 {
		for _, d := range lcs.DiffLines(before, after) {
			copy(inBefore[d.Start:], slices.Repeat([]bool{true}, d.End-d.Start))
			copy(inAfter[d.ReplStart:], slices.Repeat([]bool{true}, d.ReplEnd-d.ReplStart))
		}
	}
	return slices.Concat(spanLines("-", before, inBefore)[:len(removed)], spanLines("+", after, inAfter)[:len(added)])
}

// spanLines groups tokens into lines, of which there is at least one.
func spanLines(sign string, tokens []string, changed []bool) []diffLine {
	lines := []diffLine{{Sign: sign}}
	var span strings.Builder
	marked := slices.Contains(changed, true)
	endSpan := func() {
		line, text := &lines[len(lines)-1], span.String()
		if len(line.Spans)%2 == 0 && marked {
			text = elide(text)
		}
		line.Spans = append(line.Spans, text)
		span.Reset()
	}
	for i, text := range tokens {
		if text == "\n" {
			endSpan()
			lines = append(lines, diffLine{Sign: sign})
			continue
		}
		between := text == " " && i > 0 && i+1 < len(tokens) && changed[i-1] && changed[i+1]
		if marking := len(lines[len(lines)-1].Spans)%2 == 1; marking != (changed[i] || between) {
			endSpan()
		}
		span.WriteString(text)
	}
	endSpan()
	return lines
}

// elide leaves out the middle of a long text, which would push what has changed out of sight.
func elide(text string) string {
	runes := []rune(text)
	if len(runes) <= 3*contextRunes {
		return text
	}
	return string(runes[:contextRunes]) + " ⋯ " + string(runes[len(runes)-contextRunes:])
}

// texts returns the prompts and settings of an agent and its subagents, by title.
func texts(agent *revision.Agent, name string) map[string]string {
	settings := *agent
	settings.Instruction, settings.SubAgents = "", nil
	all := map[string]string{promptTitle(name): agent.Instruction, "Edited: settings of " + agentName(name): indentedJSON(&settings)}
	for _, child := range agent.SubAgents {
		maps.Copy(all, texts(child, path.Join(name, child.Name)))
	}
	return all
}

func promptTitle(agent string) string { return "Edited: prompt of " + agentName(agent) }

func agentName(path string) string { return cmp.Or(path, "the agent") }

// Package toolsearch finds tools by keywords. It ranks them by BM25 over their names, descriptions and parameters.
package toolsearch

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// How much a word counts in each part of a tool.
	nameWeight, descriptionWeight, parameterWeight = 3, 1, 0.3
	// BM25's usual k1 and b.
	saturation, lengthBias = 1.2, 0.75
	// maxQueryBytes is how much of a query is read.
	maxQueryBytes = 2 << 10
)

// An Index is a list of tools made ready for search. It does not change.
type Index struct {
	tools []*transcript.ToolSpec
	// weights holds, for each word, how much of it each tool has, by the tool's position.
	weights    map[string]map[int]float64
	lengths    []float64
	meanLength float64
}

// New returns the index of tools.
func New(tools []*transcript.ToolSpec) *Index {
	x := &Index{tools: tools, weights: map[string]map[int]float64{}, lengths: make([]float64, len(tools))}
	for i, tool := range tools {
		x.add(i, tool.Name, nameWeight)
		x.add(i, tool.Description, descriptionWeight)
		for name, parameter := range gjson.GetBytes(tool.Schema, "properties").ForEach {
			x.add(i, name.Str+" "+parameter.Get("description").Str+" "+parameter.Get("enum").Raw, parameterWeight)
		}
		x.meanLength += x.lengths[i] / float64(len(tools))
	}
	return x
}

func (x *Index) add(tool int, text string, weight float64) {
	for _, word := range words(text) {
		if x.weights[word] == nil {
			x.weights[word] = map[int]float64{}
		}
		x.weights[word][tool] += weight
		x.lengths[tool] += weight
	}
}

// Tools returns all tools, in their first order.
func (x *Index) Tools() []*transcript.ToolSpec { return x.tools }

// Find returns the tools that share a word with a query, the best first. Those that it names come before all others.
func (x *Index) Find(query string) []*transcript.ToolSpec {
	query = query[:min(len(query), maxQueryBytes)]
	scores := make([]float64, len(x.tools))
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words(query)))) {
		having := float64(len(x.weights[word]))
		rarity := math.Log(1 + (float64(len(x.tools))-having+0.5)/(having+0.5))
		for tool, weight := range x.weights[word] {
			length := 1 - lengthBias + lengthBias*x.lengths[tool]/x.meanLength
			scores[tool] += rarity * weight * (saturation + 1) / (weight + saturation*length)
		}
	}
	named := strings.FieldsFunc(query, func(r rune) bool { return strings.ContainsRune(" ,\"'`", r) })
	var found []int
	for i, tool := range x.tools {
		// Among other words, a name such as "list" is only a word.
		if slices.Contains(named, tool.Name) && (len(named) == 1 || len(words(tool.Name)) > 1) {
			scores[i] = math.Inf(1)
		}
		if scores[i] > 0 {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	tools := make([]*transcript.ToolSpec, len(found))
	for i, at := range found {
		tools[i] = x.tools[at]
	}
	return tools
}

var (
	hump = textx.Regexp(`(\p{Ll})(\p{Lu})`)
	// In scripts that put no space around each word, each character is a word.
	word = textx.Regexp(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]|[^\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{P}\p{S}\p{Z}\p{C}]+`)
)

// words returns the stems of a text's words. One in camel case counts both whole and in its pieces.
func words(text string) (stems []string) {
	for _, whole := range word().FindAllString(text, -1) {
		stems = append(stems, stem(whole))
		if pieces := strings.Fields(hump().ReplaceAllString(whole, "$1 $2")); len(pieces) > 1 {
			for _, piece := range pieces {
				stems = append(stems, stem(piece))
			}
		}
	}
	return stems
}

// stem cuts English endings, so that "policies" meets "policy", and "deleted" meets "delete".
// A word that is not ASCII has the endings of some other language, and keeps only its first letters.
func stem(word string) string {
	const shortest, foreign = 3, 4
	word = strings.ToLower(word)
	if letters := []rune(word); len(letters) < len(word) {
		return string(letters[:min(len(letters), foreign)])
	}
	for _, endings := range [][]string{{"s"}, {"ing", "ed", "ion"}, {"ie", "e", "i", "y"}} {
		for _, ending := range endings {
			if cut, found := strings.CutSuffix(word, ending); found && len(cut) >= shortest && !strings.HasSuffix(word, "ss") {
				word = cut
				break
			}
		}
	}
	return word
}

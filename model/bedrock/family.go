package bedrock

import "strings"

// A family is what a model refuses of the Converse API. The zero value is Claude, which takes all of it.
// It also serves a model whose id, such as the ARN of an application inference profile, does not tell.
type family struct {
	// textResults: a result has no status and no files.
	textResults bool
	// toolsAlone: a turn with calls or results holds no text.
	toolsAlone bool
	// cachesSystemOnly: a cache point after tools or results is an error.
	cachesSystemOnly bool
	// noReasoning: the model's own reasoning must not be sent back.
	noReasoning bool
}

func familyOf(id string) family {
	id = id[strings.LastIndexByte(id, '/')+1:]
	has := func(part string) bool { return strings.Contains(id, part) }
	if has("anthropic.") || !has(".") {
		return family{}
	}
	return family{
		textResults:      !has("amazon.nova"),
		toolsAlone:       has("meta.") || has("mistral."),
		cachesSystemOnly: has("amazon.nova"),
		noReasoning:      has("deepseek.r1"),
	}
}

package bedrock

import (
	"strings"

	"github.com/bridle/bridle/internal/modelnames"
)

// A family is what a model refuses of the Converse API. The zero value is Claude, which takes all of it.
// It also serves a model whose id, such as the ARN of an application inference profile, does not tell.
type family struct {
	// textResults: a result has no status and no files.
	textResults bool
	// toolsAlone: a turn with calls or results holds no text.
	toolsAlone bool
	// cachesSystemOnly: a cache point after tools or results is an error.
	cachesSystemOnly bool
	// noCache: any cache point is an error.
	noCache bool
	// noReasoning: the model's own reasoning must not be sent back.
	noReasoning bool
}

func familyOf(id string) family {
	id = id[strings.LastIndexByte(id, '/')+1:]
	has := func(part string) bool { return strings.Contains(id, part) }
	if has("anthropic.") || !has(".") {
		version := modelnames.ClaudeVersion(id)
		return family{noCache: version.Major == 3 && version.Minor < 7 && !has("3-5-haiku")}
	}
	return family{
		textResults:      !has("amazon.nova"),
		toolsAlone:       has("meta.") || has("mistral."),
		cachesSystemOnly: has("amazon.nova"),
		noCache:          !has("amazon.nova"),
		noReasoning:      has("deepseek.r1"),
	}
}

package chat

import (
	"cmp"
	"slices"

	"github.com/sashabaranov/go-openai"
)

// Vectors returns embeddings in the order of their texts.
func Vectors(data []openai.Embedding) [][]float32 {
	slices.SortStableFunc(data, func(a, b openai.Embedding) int { return cmp.Compare(a.Index, b.Index) })
	vectors := make([][]float32, len(data))
	for i, item := range data {
		vectors[i] = item.Embedding
	}
	return vectors
}

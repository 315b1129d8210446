package manifest

import (
	"cmp"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

// memory compiles long-term memory. --model is for models that chat, and another embedding model would find no memory.
func (c *compilation) memory(from *resource, embeddingModel *objectRef, ttlDays int) *revision.Memory {
	embedding, _ := c.referredModel(from, embeddingModel, nil, "")
	return &revision.Memory{TTLDays: ttlDays, Embedding: embedding}
}

// compaction takes the defaults of the API's version for the interval and the overlap.
func (c *compilation) compaction(from *resource, spec *compaction, interval, overlap int) *revision.ContextConfig {
	summarizer := spec.Summarizer
	out := &revision.Compaction{
		Interval: *cmp.Or(spec.Interval, &interval), OverlapSize: *cmp.Or(spec.OverlapSize, &overlap),
		TokenThreshold: spec.TokenThreshold, EventRetentionSize: spec.EventRetentionSize, PromptTemplate: summarizer.PromptTemplate,
	}
	if ref := cmp.Or(summarizer.ModelConfigRef, plainRef(summarizer.Field("modelConfig"), summarizer.ModelConfig)); ref.Name != "" {
		out.SummarizerModel, _ = c.model(from, ref)
	}
	if out.PromptTemplate != "" && !strings.Contains(out.PromptTemplate, "{conversation_history}") {
		c.warn(Compatible, summarizer.Field("promptTemplate"), "%s: the summarizer's promptTemplate has no {conversation_history}", from)
	}
	return &revision.ContextConfig{Compaction: out}
}

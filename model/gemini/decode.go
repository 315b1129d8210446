package gemini

import (
	"cmp"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A chunk is one event of a stream, or a whole reply.
type chunk struct {
	Candidates []struct {
		Index   int `json:"index"`
		Content struct {
			Parts []part `json:"parts"`
		} `json:"content"`
		FinishReason genai.FinishReason `json:"finishReason"`
	} `json:"candidates"`
	Feedback *genai.GenerateContentResponsePromptFeedback `json:"promptFeedback"`
	Usage    *genai.GenerateContentResponseUsageMetadata  `json:"usageMetadata"`
	Model    string                                       `json:"modelVersion"`
	Error    jsontext.Value                               `json:"error"`
}

type reader struct {
	*blocks.Draft
	// run numbers the unsigned parts of one kind in a row, which are joined. A signed part must stay by itself.
	run     int
	kind    blocks.Kind
	started bool
}

func read(body io.Reader, draft *blocks.Draft) error {
	return wire.ReadEach(body, (&reader{Draft: draft}).add)
}

func (r *reader) add(payload []byte) error {
	var next chunk
	if err := wire.Decode(payload, &next); err != nil {
		return err
	}
	switch {
	case wire.Present(next.Error):
		return model.ParseError(0, payload)
	case next.Feedback != nil && next.Feedback.BlockReason != "":
		reason := string(next.Feedback.BlockReason)
		return &model.ProviderError{Status: http.StatusBadRequest, Code: reason, Message: "the prompt was blocked: " + cmp.Or(next.Feedback.BlockReasonMessage, reason)}
	case !r.started && next.Candidates == nil && next.Usage == nil && next.Feedback == nil && next.Model == "":
		return wire.Foreign("Gemini reply", payload)
	}
	r.started, r.Model = true, cmp.Or(next.Model, r.Model)
	if u := next.Usage; u != nil && u.PromptTokenCount+u.CandidatesTokenCount > 0 {
		r.Usage = transcript.Usage{
			Input: int(u.PromptTokenCount + u.ToolUsePromptTokenCount), CachedInput: int(u.CachedContentTokenCount),
			Output: int(u.CandidatesTokenCount + u.ThoughtsTokenCount), Reasoning: int(u.ThoughtsTokenCount),
		}
	}
	for _, candidate := range next.Candidates {
		if candidate.Index != 0 {
			continue
		}
		for _, part := range candidate.Content.Parts {
			r.addPart(part)
		}
		if err := r.finish(candidate.FinishReason); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addPart(p part) {
	kind, text := blocks.Text, *cmp.Or(p.Text, new(""))
	switch {
	case p.Call != nil:
		r.OpenCall(0, p.Call.ID, p.Call.Name).Write(wire.ArgumentsOf(p.Call.Args)).Sign(p.Signature)
		r.kind = blocks.Call
		return
	case text == "" && p.Signature == "":
		return
	case p.Thought:
		kind = blocks.Thinking
	}
	if kind != r.kind || p.Signature != "" {
		r.run++
	}
	r.At(r.run, kind).Write(text).Sign(p.Signature)
	r.kind = kind
	if p.Signature != "" {
		r.run++
	}
}

func (r *reader) finish(reason genai.FinishReason) error {
	switch reason {
	case "", genai.FinishReasonUnspecified:
		return nil
	case genai.FinishReasonStop:
	case genai.FinishReasonMaxTokens, "CONTINUATION":
		r.Finish = transcript.FinishLength
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonUnexpectedToolCall, "MALFORMED_RESPONSE":
		return blocks.Garbled(string(reason))
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
		"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		r.Finish = transcript.FinishFiltered
	default:
		// Any other is worth a retry, which the status 0 gives.
		status := map[genai.FinishReason]int{"MISSING_THOUGHT_SIGNATURE": http.StatusBadRequest, "PUP_LIMITED_DISABLED": http.StatusForbidden}
		return &model.ProviderError{Status: status[reason], Code: string(reason), Message: "the reply ended with the finish reason " + string(reason)}
	}
	r.Done = true
	return nil
}

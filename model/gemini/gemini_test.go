package gemini_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func start(t *testing.T, name string, responses ...modeltest.Response) *bt.Peer {
	return bt.Start(t, adapter(revision.Gemini, name), nil, responses...)
}

// https://github.com/jeremychone/rust-genai/pull/115
func TestAnotherModelsCallsGetThePlaceholderSignature(t *testing.T) {
	request := model.Request{Messages: bt.After(bt.Calls("a", "b"))}
	const path = "contents.1.parts.#.thoughtSignature"
	bt.SameJSON(t, start(t, "gemini-3-pro").Sent(request).Get(path).Raw, `["skip_thought_signature_validator"]`)
	bt.SameJSON(t, start(t, "gemini-2.5-pro").Sent(request).Get(path).Raw, `[]`)
}

// https://github.com/charmbracelet/fantasy/issues/265
func TestVertexGetsNoCallIDs(t *testing.T) {
	request := model.Request{Messages: bt.After(bt.Calls("call-1"))}
	for provider, want := range map[revision.Provider]int{revision.Gemini: 2, revision.GeminiVertex: 0} {
		if sent := bt.Start(t, adapter(provider, "gemini-3-pro"), nil).Sent(request); sent.Count("call-1") != want {
			t.Errorf("%s: sent %s", provider, sent.Body)
		}
	}
}

func TestASignedPartIsNotMergedAndAStaleOneIsDropped(t *testing.T) {
	signed := modeltest.Events(providertest.GeminiCandidate(`{"text":"One "}`, ""), providertest.GeminiCandidate(`{"text":"two."}`, ""),
		providertest.GeminiCandidate(`{"text":"","thoughtSignature":"c2ln"}`, `,"finishReason":"STOP"`))
	p := start(t, "gemini-3-pro", signed, refusal("Corrupted thought signature."), signed)
	p.Ask(model.Request{Messages: append(bt.After(p.Ask(model.Request{Stream: true})), modeltest.User("more"))})
	bt.SameJSON(t, p.Requests()[1].Get("contents.1.parts").Raw, `[{"text":"One two."},{"text":"","thoughtSignature":"c2ln"}]`)
	bt.SameJSON(t, p.Last().Get("contents.1.parts").Raw, `[{"text":"One two."}]`)
}

// https://github.com/Simpleyyt/ai-manus/issues/101
func TestStructuredOutputWithTools(t *testing.T) {
	request := model.Request{Tools: bt.Tools(), Output: transcript.JSON(bt.Schema)}
	bt.SameJSON(t, start(t, "gemini-3-pro").Sent(request).Get("generationConfig").Raw,
		`{"responseMimeType":"application/json","responseJsonSchema":`+bt.Schema+"}")
	ok := providertest.Gemini(modeltest.Answer{}, false)
	for _, p := range []*bt.Peer{
		start(t, "models/gemini-2.5-flash", ok),
		start(t, "an-alias", refusal("Function calling with a response mime type: 'application/json' is unsupported"), ok),
	} {
		if sent := p.Sent(request); sent.Get("generationConfig").Raw != "{}" || sent.Count(bt.Schema) != 1 || sent.Count("get_pod") != 1 {
			t.Errorf("sent %s", sent.Body)
		}
	}
}

func TestResultsHaveATurnOfTheirOwn(t *testing.T) {
	history := append(bt.After(bt.Calls("a", "b"), modeltest.PNG("x")), modeltest.User("and?"))
	const shape = "contents.#.parts.#.@keys.0"
	bt.SameJSON(t, start(t, "gemini-2.5-pro").Sent(model.Request{Messages: history}).Get(shape).Raw,
		`[["text"],["functionCall","functionCall"],["functionResponse","functionResponse"],["text","inlineData","text","inlineData","text"]]`)
	bt.SameJSON(t, start(t, "gemini-3-pro").Sent(model.Request{Messages: history}).Get(shape).Raw,
		`[["text"],["functionCall","functionCall"],["functionResponse","functionResponse"],["text"]]`)
}

func TestOnlyPublicLinksAreFollowed(t *testing.T) {
	parts := []transcript.Part{{URL: "https://files.example/a.mp4", MediaType: "video/mp4"}, {URL: "gs://bucket/b.png", MediaType: "image/png"}}
	bt.SameJSON(t, start(t, "gemini-3-pro").Sent(model.Request{Messages: []*model.Message{{User: parts}}}).Get("contents.0.parts").Raw,
		`[{"fileData":{"mimeType":"video/mp4","fileUri":"https://files.example/a.mp4"}},{"text":"[link image/png gs://bucket/b.png]"}]`)
}

func TestOnlyAFilterIsCalledOne(t *testing.T) {
	for reason, want := range map[string]string{"CONTINUATION": "length", "RECITATION": "filtered", "OTHER": "OTHER", "MISSING_THOUGHT_SIGNATURE": "SIGNATURE"} {
		reply, err := start(t, "m", modeltest.JSON(http.StatusOK, `{"candidates":[{"finishReason":"`+reason+`"}]}`)).Try(model.Request{})
		if err != nil {
			bt.Fails(t, err, want)
		} else if string(reply.Finish) != want {
			t.Errorf("%s: got %+v", reason, reply)
		}
	}
}

func TestEndings(t *testing.T) {
	ending := func(reason string) modeltest.Response {
		return modeltest.JSON(http.StatusOK, `{"candidates":[{"finishReason":"`+reason+`"}]}`)
	}
	p := start(t, "gemini-3-pro", ending("MALFORMED_FUNCTION_CALL"), ending("SAFETY"),
		modeltest.JSON(http.StatusOK, `{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`), modeltest.JSON(http.StatusOK, `{"choices":[]}`))
	p.Model = model.WithRetries(p.Model, &model.Options{Backoff: 1})
	if reply := p.Ask(model.Request{}); reply.Finish != transcript.FinishFiltered {
		t.Errorf("after a malformed call: got %+v", reply)
	}
	if _, err := p.Try(model.Request{}); !errors.Is(err, model.ErrRejected) {
		t.Errorf("a blocked prompt: got %v", err)
	}
	_, err := p.Try(model.Request{})
	bt.Fails(t, err, "check the base URL")
}

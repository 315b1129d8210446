package adapt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A rule is one case of "the endpoint refuses X, so send Y".
type rule struct {
	// refuses and so are X and Y, in words for the log. A rule without them is not reported.
	refuses, so string
	// says recognises the refusal from its status, code and message, in lower case.
	says func(words string) bool
	// suspects stands in for says where a refusal names no cause. earlierFaults is how many 500s the request has had.
	suspects func(refusal *model.ProviderError, words string, earlierFaults int) bool
	// forbidden says that the refusal may be a 403, which is otherwise about the credentials.
	forbidden bool
	// foreseen tells the refusal from the config, so that no request need fail. warn makes bridle check say so.
	foreseen func(*revision.Model) bool
	warn     bool
	// A rule changes either the settings or the request, and reports whether there was anything to change.
	settings func(cfg *revision.Model, words string) bool
	request  func(*draft) bool
	scope    scope
	// undoes is a rule that must be in force, and that this one replaces.
	undoes *rule
	// last marks the rule that joins messages, after which no other could tell them apart.
	last bool
}

// A scope is how far a refusal holds.
type scope int

const (
	// endpoint: for every request, whoever sends it.
	endpoint scope = iota
	// history: only for this conversation, so that one user's content changes nothing for another.
	history
	// guess: as history, where the refusal does not say which content is at fault. Each guess replaces the last.
	guess
)

func (r *rule) describe(cfg *revision.Model) string {
	return fmt.Sprintf("%s refuses %s, so %s", cfg.Model, r.refuses, r.so)
}

// rules is in the order of trial: where two fit a refusal, the first gives up less.
var rules = []*rule{
	{foreseen: needsRoomToThink, settings: raiseDefaultLimit},
	toResponses,
	{
		refuses: "tools with reasoning on chat completions, and has no Responses API", so: "reasoning is turned off",
		says: noSuchRoute, undoes: toResponses, settings: chatWithoutReasoning,
	},
	{refuses: "max_tokens", so: "max_completion_tokens is sent", says: anyOf("use 'max_completion_tokens'"), settings: respellLimit},
	{refuses: "the output limit", so: "its own maximum is sent", says: statedLimit().MatchString, settings: lowerLimit},
	{refuses: "an output limit as large as its window", so: "none is sent", says: statedWindow().MatchString, settings: dropLimitBeyondWindow},
	unsent("top_k", refusesSampling, func(cfg *revision.Model) bool { return zero(&cfg.TopK) }),
	unsent("top_p", refusesSampling, func(cfg *revision.Model) bool { return zero(&cfg.TopP) }),
	unsent("temperature", refusesSampling, func(cfg *revision.Model) bool { return zero(&cfg.Temperature) }),
	unsent("frequency_penalty", isReasoningGPT, func(cfg *revision.Model) bool { return zero(&cfg.FrequencyPenalty) }),
	unsent("presence_penalty", isReasoningGPT, func(cfg *revision.Model) bool { return zero(&cfg.PresencePenalty) }),
	{refuses: "penalties", so: "they are not sent", says: anyOf("penalty is not enabled"), settings: dropPenalties},
	unsent("seed", nil, func(cfg *revision.Model) bool { return zero(&cfg.Seed) }),
	unsent("reasoning_effort", nil, func(cfg *revision.Model) bool { return zero(&cfg.ReasoningEffort) }),
	{refuses: "the option think", so: "it is not sent", says: anyOf("does not support thinking"), settings: dropThink},
	noCaching,
	{
		refuses: "stream_options", so: "a stream's usage is not asked for", says: anyOf("stream_options"),
		request: func(d *draft) bool { return turnOn(&d.Quirks.NoStreamUsage, d.Stream) },
	},
	{
		refuses: "to encrypt its reasoning", so: "that is not asked for", says: anyOf("encrypted content is not supported"),
		request: func(d *draft) bool { return turnOn(&d.Quirks.NoEncryptedReasoning, true) },
	},
	{
		refuses: "to stream", so: "replies come whole", says: anyOf("must be verified to stream"),
		request: func(d *draft) bool { return zero(&d.Stream) },
	},
	{
		refuses: "tools on a stream", so: "replies come whole", says: anyOf("tool use in streaming mode"),
		foreseen: onBedrock("meta.llama", "mistral.mistral-large-240", "mistral.mistral-small-240"),
		request:  func(d *draft) bool { return d.usesTools() && zero(&d.Stream) },
	},
	{
		refuses: "tools", so: "an agent that needs none is offered none",
		says:    func(words string) bool { return (&model.ProviderError{Message: words}).Is(model.ErrNoToolSupport) },
		request: func(d *draft) bool { return d.Tools != nil && d.Tools.Optional && zero(&d.Tools) },
	},
	{
		refuses: "some names of tools' parameters", so: "those get aliases", says: anyOf("property keys should match"),
		foreseen: func(cfg *revision.Model) bool { return modelnames.ClaudeVersion(cfg.Model).Major > 0 }, request: (*draft).aliasParameters,
	},
	outputSchema,
	{
		// A signature is bound to the model and, for Claude, to the system prompt, tools and messages before it.
		// Compaction, a new tool or a fallback model therefore makes it invalid.
		refuses: "earlier reasoning", so: "that is left out", scope: history,
		says:    anyOf("signature", "`thinking`", "reasoningcontent", "reasoning content", "invalid_encrypted_content"),
		request: func(d *draft) bool { return turnOn(&d.Quirks.NoOldReasoning, d.hasSignedReply()) },
	},
	{
		refuses: "long ids of calls", so: "they get nine characters", says: allOf(anyOf("tool call id"), anyOf("length of 9")),
		foreseen: onBedrock("mistral."), request: (*draft).shortenIDs,
	},
	{
		// Respelling loses nothing, and servers word this refusal in many ways, so it is never waited for.
		refuses: "a tool's name that the model made up", so: "the history respells it",
		foreseen: func(*revision.Model) bool { return true }, request: (*draft).respellInventedNames,
	},
	{
		refuses: "roles that do not alternate", so: "adjacent messages are joined",
		says:    anyOf("roles must alternate", "must alternate between", "does not support successive", "unexpected role 'user' after role"),
		request: (*draft).alternateRoles, last: true,
	},
	unsupportedFiles("images", wire.IsImage, "image input is not supported", "image inputs are not supported", "not a multimodal model",
		"image_url is only supported", "unknown variant `image_url`", "support image", "support vision", "support the image",
		"required for image input", "support multimodal", "at most 0 image", "image input modality is not enabled", "].content must be a string"),
	unsupportedFiles("PDFs", wire.IsPDF, "support pdf", "support documents", "support file content", "invalid value: 'file'",
		"unknown part type: file", "unknown variant `file`", "unsupported content[].type"),
	unsupportedFiles("audio", isAudio, "audio input is not supported", "support audio", "input_audio", "at most 0 audio"),
	badFile("the newest files", func(nth, of int) bool { return nth == of }),
	badFile("the earlier files", func(nth, of int) bool { return nth < of }),
	badFile("all files", func(_, of int) bool { return of > 1 }),
	maybeNoCaching,
}

var toResponses = &rule{
	refuses: "tools on chat completions", so: "the Responses API is used",
	says: anyOf("use /v1/responses", "only supported in v1/responses", "use the responses api"), foreseen: needsResponses, settings: useResponses,
}

var outputSchema = &rule{
	refuses: "the output schema", so: "it goes in the prompt", request: (*draft).moveSchemaToPrompt,
	says: anyOf(
		"output_config", "outputconfig", "output format", "output_format", "structured output", "structured_output", "response_format", "text.format",
		"compiled grammar", "schema is too complex", "too many optional parameters", "parameters with union types", // Claude
		"response mime type", "response_json_schema", "responsejsonschema", "response_schema", "json mode", "too many states", // Gemini
	),
}

// knownBadFiles keeps out the files that a guess has found.
var knownBadFiles = &rule{request: func(d *draft) bool {
	return d.leaveOutFiles(func(m *model.Message) bool { return d.form.verdictOn(m).refused.Load() }, isBinary)
}}

// unsent is the rule for a setting that a model does not take at all. A value out of range stays an error.
func unsent(name string, foreseen func(*revision.Model) bool, drop func(*revision.Model) bool) *rule {
	return &rule{
		refuses: name, so: "it is not sent", foreseen: foreseen, warn: true,
		says: allOf(anyOf(name, strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(name, "_", ".")),
			anyOf("unsupported", "not support", "n't support", "deprecated", "unrecognized", "unknown name", "not permitted", "cannot both", "may only be set",
				"is allowed for this model")),
		settings: func(cfg *revision.Model, _ string) bool {
			additional := dropAdditionalField(cfg, name)
			return drop(cfg) || additional
		},
	}
}

// unsupportedFiles is the rule for a kind of file that a model cannot read at all.
func unsupportedFiles(kind string, is func(transcript.Part) bool, phrases ...string) *rule {
	return &rule{
		refuses: kind, so: "a note stands in for each",
		// "Does not support image/bmp" and "image URLs" are about one file.
		says: func(words string) bool {
			return anyOf(phrases...)(words) && !anyOf("image/", "image url", " format", "mime")(words)
		},
		request: func(d *draft) bool { return d.leaveOutFiles(func(*model.Message) bool { return true }, is) },
	}
}

// badFile is a guess at which messages hold a file that is damaged, too large or one too many.
func badFile(which string, suspect func(nth, of int) bool) *rule {
	return &rule{
		refuses: "a file in this conversation", so: "notes stand in for " + which, scope: guess, suspects: mayBeAboutAFile,
		request: func(d *draft) bool { return d.leaveOutSuspects(suspect) },
	}
}

func noSuchRoute(words string) bool {
	return anyOf("status 404", "status 405", "status 501")(words) && !anyOf("model", "deployment")(words)
}

func anyOf(phrases ...string) func(string) bool {
	return func(words string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(words, phrase) })
	}
}

func allOf(first, second func(string) bool) func(string) bool {
	return func(words string) bool { return first(words) && second(words) }
}

// zero clears a value, and reports whether it was set.
func zero[T comparable](value *T) bool {
	var none T
	was := *value
	*value = none
	return was != none
}

// turnOn sets a quirk if it matters to the request, and reports whether it does.
func turnOn(quirk *bool, matters bool) bool {
	*quirk = matters
	return matters
}

// Package chat encodes the requests of OpenAI's chat completions format, and assembles its replies.
package chat

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Codec speaks the format for one model.
type Codec struct {
	// ShortIDs keeps the ids of calls within OpenAI's 40 characters. Gateways hide signatures in longer ones.
	ShortIDs bool
	// Breakpoint is the member that marks a cache breakpoint for Claude behind a gateway, after a comma. It is nil for none.
	Breakpoint wire.JSON

	// format names the model too, since one server's reasoning fields are an error to another.
	format string
	model  string
	// mistralAPI is set for Mistral's service, and mistral also for its models elsewhere, whose template has its rules.
	mistralAPI, mistral bool
	system              wire.Latest
}

// NewCodec returns the codec for a model.
func NewCodec(cfg *revision.Model) *Codec {
	c := &Codec{format: "chat/" + string(cfg.Type) + "/" + cfg.Model, model: cfg.Model, mistralAPI: cfg.Type == revision.Mistral}
	c.mistral = c.mistralAPI || strings.Contains(strings.ToLower(cfg.Model), "stral") // Devstral, Codestral and the rest
	return c
}

// An encoded message. A tool message holds only text, so a result's files follow the last result.
type encoded struct{ message, files wire.JSON }

// Messages appends the elements of the array "messages", without its brackets.
func (c *Codec) Messages(body wire.Body, request *model.Request) wire.Body {
	return body.Elements(func(body wire.Body) wire.Body {
		mark := func(body wire.Body) wire.Body { return body }
		if c.Breakpoint != nil && !request.NoCache {
			mark = c.markLast
		}
		body = mark(append(body, c.system.Encode(request.System, wire.SystemMessage)))
		lastReply := wire.LastReply(request.Messages)
		var files wire.Body
		for i, message := range request.Messages {
			if i == lastReply && i > 0 {
				body = mark(body)
			}
			if request.Quirks.NoOldReasoning && message.Reply != nil {
				message = &model.Message{Reply: &transcript.Reply{Text: message.Reply.Text, Calls: message.Reply.Calls}}
			}
			item := c.encodingOf(message)
			body = append(body, item.message)
			if item.files != nil {
				files = append(files, item.files)
			}
			rest := request.Messages[i+1:]
			if message.Result == nil || len(rest) > 0 && rest[0].Result != nil {
				continue
			}
			if (c.mistral || request.Quirks.AlternateRoles) && (len(files) > 0 || userIsNext(rest)) {
				// Mistral refuses a user message straight after a tool's.
				body = append(body, []byte(`,{"role":"assistant","content":"`+wire.Interlude+`"}`))
			}
			body, files = append(body, files...), nil
		}
		return mark(body)
	})
}

func (c *Codec) encodingOf(message *model.Message) *encoded {
	return model.Encoded(message, c.format, func() *encoded { return c.encode(message) })
}

func userIsNext(messages []*model.Message) bool {
	for _, message := range messages {
		if message.Reply == nil || !empty(message.Reply) {
			return message.Reply == nil
		}
	}
	return false
}

// empty finds replies that servers refuse to be sent.
func empty(reply *transcript.Reply) bool { return reply.Text == "" && len(reply.Calls) == 0 }

// Tools returns the member "tools", after a comma, or nothing.
func Tools(tools *model.Tools) wire.JSON {
	return wire.Tools(tools, "chat", func(j wire.JSON, spec *transcript.ToolSpec) wire.JSON {
		return j.Raw(`{"type":"function","function":{`).Function(spec, wire.RepairSchema(spec.Schema)).Raw("}}")
	})
}

// ResponseFormat returns the member "response_format", after a comma, or nothing.
func ResponseFormat(schema transcript.JSON, strict *bool) wire.JSON {
	if schema == nil {
		return nil
	}
	return wire.JSON(`,"response_format":{"type":"json_schema","json_schema":{`).OutputSchema(schema, strict).Raw("}}")
}

func (c *Codec) encode(message *model.Message) *encoded {
	switch {
	case message.Reply != nil:
		return &encoded{message: c.reply(message.Reply)}
	case message.Result == nil:
		return &encoded{message: c.user(message.User)}
	}
	result := message.Result
	text, files := wire.SplitParts(result.Parts, isMedia)
	item := &encoded{}
	if len(files) > 0 {
		text = strings.TrimPrefix(text+"\n[the result's files follow]", "\n")
		item.files = c.user(append(transcript.Text("[files from the result of "+result.Name+"]"), files...))
	}
	item.message = wire.JSON(`,{"role":"tool","tool_call_id":`).Quote(c.id(result.CallID)).Raw(`,"content":`).Quote(text).Raw("}")
	return item
}

func isMedia(part transcript.Part) bool {
	return part.IsFile() && (wire.IsImage(part) || wire.IsPDF(part) || audioFormat(part) != "")
}

func audioFormat(part transcript.Part) string {
	if len(part.Bytes) > 0 {
		switch wire.MediaType(part) {
		case "audio/wav", "audio/x-wav", "audio/wave":
			return "wav"
		case "audio/mpeg", "audio/mp3":
			return "mp3"
		}
	}
	return ""
}

// user writes a plain string where it can, which is all that some servers take.
func (c *Codec) user(parts []transcript.Part) wire.JSON {
	j := wire.JSON(`,{"role":"user","content":`)
	if text, files := wire.SplitParts(parts, isMedia); len(files) == 0 {
		return j.Quote(text).Raw("}")
	}
	j = j.Raw("[")
	for _, part := range parts {
		switch {
		case !isMedia(part):
			if text := wire.AsText(part); text != "" {
				j = j.Comma().Raw(`{"type":"text","text":`).Quote(text).Raw("}")
			}
		case wire.IsImage(part):
			j = j.Comma().Raw(`{"type":"image_url","image_url":{"url":`).URL(part).Raw("}}")
		case !wire.IsPDF(part) && c.mistralAPI:
			j = j.Comma().Raw(`{"type":"input_audio","input_audio":`).Base64("", part.Bytes).Raw("}")
		case !wire.IsPDF(part):
			j = j.Comma().Raw(`{"type":"input_audio","input_audio":{"format":`).Quote(audioFormat(part)).Raw(`,"data":`).Base64("", part.Bytes).Raw("}}")
		case c.mistralAPI:
			j = j.Comma().Raw(`{"type":"document_url","document_url":`).URL(part).Raw("}")
		default:
			j = j.Comma().Raw(`{"type":"file","file":{"filename":`).Quote(wire.FileName(part, "file.pdf")).Raw(`,"file_data":`).URL(part).Raw("}}")
		}
	}
	return j.Raw("]}")
}

func (c *Codec) reply(reply *transcript.Reply) wire.JSON {
	if empty(reply) {
		return nil
	}
	var kept extras
	own := reply.Format == c.format
	if own && wire.Decode(reply.Opaque, &kept) != nil {
		kept = extras{}
	}
	j := wire.JSON(`,{"role":"assistant","content":`)
	switch {
	case kept.ReasoningIn == inContent:
		j = j.Raw(`[{"type":"thinking","thinking":[{"type":"text","text":`).Quote(reply.Reasoning).Raw("}]}")
		if reply.Text != "" {
			j = j.Raw(`,{"type":"text","text":`).Quote(reply.Text).Raw("}")
		}
		j = j.Raw("]")
	case reply.Text == "":
		j = j.Raw("null") // a gateway turns "" into a blank text block, which Anthropic and Bedrock refuse
	default:
		j = j.Quote(reply.Text)
	}
	if kept.ReasoningIn != "" && kept.ReasoningIn != inContent {
		j = j.Raw(",").Quote(kept.ReasoningIn).Raw(":").Quote(reply.Reasoning)
	}
	j = member(j, "reasoning_details", kept.Details)
	j = member(j, "thinking_blocks", kept.Blocks)
	j = member(j, "extra_content", kept.Extra)
	if len(reply.Calls) == 0 {
		return j.Raw("}")
	}
	j = j.Raw(`,"tool_calls":[`)
	for _, call := range reply.Calls {
		arguments, _ := call.Object()
		j = j.Comma().Raw(`{"id":`).Quote(c.id(call.ID)).Raw(`,"type":"function","function":{"name":`).Quote(call.Name)
		j = j.Raw(`,"arguments":`).Quote(string(arguments)).Raw("}")
		if own {
			j = member(j, "extra_content", jsontext.Value(call.Opaque))
		}
		j = j.Raw("}")
	}
	return j.Raw("]}")
}

func member(j wire.JSON, name string, value jsontext.Value) wire.JSON {
	if !wire.Present(value) {
		return j
	}
	return append(j.Raw(",").Quote(name).Raw(":"), value...)
}

// id returns a call's id in a form that the provider takes.
func (c *Codec) id(id string) string {
	switch {
	case c.mistral:
		return wire.MistralID(id)
	case c.ShortIDs && len(id) > 40:
		return wire.HashID(id, 40)
	}
	return id
}

package responses

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// extras is a reply's Opaque: what must be sent back besides its text and calls.
type extras struct {
	Reasoning []jsontext.Value `json:"reasoning,omitzero"`
	// Phase tells a remark between calls from a final answer. Without it, some models stop early.
	Phase string `json:"phase,omitzero"`
}

// An encoded message is input items, each after a comma.
type encoded struct{ reasoning, items wire.JSON }

func (r *responder) body(request *model.Request) wire.Body {
	body := append(make(wire.Body, 0, len(request.Messages)+8), r.head, r.endpoint.CacheKey(request), wire.Tools(request.Tools, "responses", encodeTool))
	body = append(body, r.instructions.Encode(request.System, func(text string) wire.JSON { return wire.JSON(`,"instructions":`).Quote(text) }))
	if !request.Quirks.NoEncryptedReasoning {
		body = append(body, []byte(`,"include":["reasoning.encrypted_content"]`))
	}
	if request.Output != nil {
		body = append(body, wire.JSON(`,"text":{"format":{"type":"json_schema",`).OutputSchema(request.Output, r.strict).Raw("}}"))
	}
	body = append(body, []byte(`,"input":[`)).Elements(func(body wire.Body) wire.Body {
		for _, message := range request.Messages {
			item := model.Encoded(message, r.format, func() *encoded { return r.encode(message) })
			if !request.Quirks.NoOldReasoning && item.reasoning != nil {
				body = append(body, item.reasoning)
			}
			body = append(body, item.items)
		}
		return body
	})
	if request.Stream {
		return append(body, []byte(`],"stream":true}`))
	}
	return append(body, []byte("]}"))
}

// encodeTool turns strict mode off, which this API would otherwise apply by making every parameter required.
func encodeTool(j wire.JSON, spec *transcript.ToolSpec) wire.JSON {
	return j.Raw(`{"type":"function","strict":false,`).Function(spec, wire.RepairSchema(spec.Schema)).Raw("}")
}

func (r *responder) encode(message *model.Message) *encoded {
	switch {
	case message.Reply != nil:
		return r.encodeReply(message.Reply)
	case message.Result != nil:
		j := wire.JSON(`,{"type":"function_call_output","call_id":`).Quote(message.Result.CallID).Raw(`,"output":`)
		return &encoded{items: encodeParts(j, message.Result.Parts).Raw("}")}
	}
	return &encoded{items: encodeParts(wire.JSON(`,{"type":"message","role":"user","content":`), message.User).Raw("}")}
}

func encodeParts(j wire.JSON, parts []transcript.Part) wire.JSON {
	if text, files := wire.SplitParts(parts, func(p transcript.Part) bool { return wire.IsImage(p) || wire.IsPDF(p) }); len(files) == 0 {
		return j.Quote(text)
	}
	j = j.Raw("[")
	for _, part := range parts {
		switch {
		case wire.IsImage(part):
			j = j.Comma().Raw(`{"type":"input_image","detail":"auto","image_url":`).URL(part).Raw("}")
		case wire.IsPDF(part):
			j = j.Comma().Raw(`{"type":"input_file","filename":`).Quote(wire.FileName(part, "file.pdf")).Raw(`,"file_data":`).URL(part).Raw("}")
		default:
			j = j.Comma().Raw(`{"type":"input_text","text":`).Quote(wire.AsText(part)).Raw("}")
		}
	}
	return j.Raw("]")
}

// encodeReply gives messages and calls no item ids, which the provider would try to look up.
func (r *responder) encodeReply(reply *transcript.Reply) *encoded {
	var kept extras
	if reply.Format == r.format && wire.Decode(reply.Opaque, &kept) != nil {
		kept = extras{}
	}
	var j wire.JSON
	if reply.Text != "" {
		j = j.Raw(`,{"type":"message","role":"assistant",`)
		if kept.Phase != "" {
			j = j.Raw(`"phase":`).Quote(kept.Phase).Raw(",")
		}
		j = j.Raw(`"content":[{"type":"output_text","annotations":[],"text":`).Quote(reply.Text).Raw("}]}")
	}
	for _, call := range reply.Calls {
		arguments, _ := call.Object()
		j = j.Raw(`,{"type":"function_call","call_id":`).Quote(call.ID).Raw(`,"name":`).Quote(call.Name)
		j = j.Raw(`,"arguments":`).Quote(string(arguments)).Raw("}")
	}
	item := &encoded{items: j}
	if j != nil { // reasoning that nothing follows is refused
		for _, thought := range kept.Reasoning {
			item.reasoning = append(item.reasoning.Raw(","), thought...)
		}
	}
	return item
}

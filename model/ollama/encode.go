package ollama

import (
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

const format = "ollama"

func (s *server) body(head wire.JSON, request *model.Request) wire.Body {
	body := append(make(wire.Body, 0, len(request.Messages)+8), head, wire.Tools(request.Tools, format, encodeTool))
	if request.Output != nil {
		body = append(body, []byte(`,"format":`), request.Output)
	}
	// Left to itself, Ollama drops the oldest messages of a long prompt and says nothing.
	body = append(body, []byte(`,"truncate":false,"shift":false,"messages":[`)).Elements(func(body wire.Body) wire.Body {
		body = append(body, s.system.Encode(request.System, wire.SystemMessage))
		for _, message := range request.Messages {
			body = append(body, model.Encoded(message, format, func() wire.JSON { return encodeMessage(message) }))
		}
		return body
	})
	if request.Stream {
		return append(body, []byte(`],"stream":true}`))
	}
	return append(body, []byte(`],"stream":false}`))
}

// encodeTool writes out references, which Ollama would drop and so leave a parameter without a type.
func encodeTool(j wire.JSON, spec *transcript.ToolSpec) wire.JSON {
	return j.Raw(`{"type":"function","function":{`).Function(spec, wire.InlineRefs(wire.RepairSchema(spec.Schema))).Raw("}}")
}

func encodeMessage(message *model.Message) wire.JSON {
	switch {
	case message.Reply != nil:
		return encodeReply(message.Reply)
	case message.Result != nil:
		j := wire.JSON(`,{"role":"tool","tool_name":`).Quote(message.Result.Name).Raw(`,"tool_call_id":`).Quote(message.Result.CallID)
		return encodeParts(j, message.Result.Parts)
	}
	return encodeParts(wire.JSON(`,{"role":"user"`), message.User)
}

func encodeParts(j wire.JSON, parts []transcript.Part) wire.JSON {
	text, images := wire.SplitParts(parts, func(part transcript.Part) bool { return part.URL == "" && wire.IsImage(part) })
	j = j.Raw(`,"content":`).Quote(text)
	if len(images) == 0 {
		return j.Raw("}")
	}
	j = j.Raw(`,"images":[`)
	for _, image := range images {
		j = j.Comma().Base64("", image.Bytes)
	}
	return j.Raw("]}")
}

func encodeReply(reply *transcript.Reply) wire.JSON {
	if reply.Text == "" && len(reply.Calls) == 0 {
		return nil
	}
	j := wire.JSON(`,{"role":"assistant","content":`).Quote(reply.Text)
	if reply.Format == format && reply.Reasoning != "" {
		j = j.Raw(`,"thinking":`).Quote(reply.Reasoning)
	}
	if len(reply.Calls) == 0 {
		return j.Raw("}")
	}
	j = j.Raw(`,"tool_calls":[`)
	for _, call := range reply.Calls {
		arguments, _ := call.Object()
		j = j.Comma().Raw(`{"id":`).Quote(call.ID).Raw(`,"function":{"name":`).Quote(call.Name).Raw(`,"arguments":`)
		j = append(j, arguments...).Raw("}}")
	}
	return j.Raw("]}")
}

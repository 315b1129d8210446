package sap

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/model/internal/wire"
)

// body sends the conversation as history, which SAP passes on unchanged. Tools are only taken along with a
// template of at least one message, so the last message goes there.
func (c *client) body(request *model.Request) wire.Body {
	history := c.messages(request)
	var template, values wire.JSON
	if last := len(history) - 1; last >= 0 {
		template, values = asTemplate(history[last])
		history = history[:last]
	}
	body := append(make(wire.Body, 0, 2*len(history)+16), []byte(`{"messages_history":[`))
	comma := []byte(",")
	for i, message := range history {
		if i > 0 {
			body = append(body, comma)
		}
		body = append(body, message)
	}
	return append(body,
		[]byte(`],"config":{"stream":{"enabled":`+strconv.FormatBool(request.Stream)+`},"modules":{"prompt_templating":{"model":`), c.model,
		[]byte(`},"prompt":{"template":[`), template, []byte("]"), chat.Tools(request.Tools), chat.ResponseFormat(request.Output, nil),
		[]byte("}}}}"), values, []byte("}"))
}

// messages returns one piece for each chat message, without commas.
func (c *client) messages(request *model.Request) wire.Body {
	var list wire.Body
	for run := (model.Request{System: request.System, Messages: request.Messages}); ; run.System = "" {
		rest := run.Messages
		end := slices.IndexFunc(rest, func(m *model.Message) bool { return m.Reply != nil })
		if end >= 0 {
			run.Messages = rest[:end]
		}
		list = c.codec.Messages(list, &run)
		if end < 0 {
			break
		}
		list, run.Messages = append(list, c.reply(rest[end])), rest[end+1:]
	}
	for i := range list {
		list[i] = bytes.TrimPrefix(list[i], []byte(","))
	}
	return slices.DeleteFunc(list, func(piece []byte) bool { return len(piece) == 0 })
}

// reply differs from OpenAI's in that content cannot be null, and reasoning is a list of signed blocks.
func (c *client) reply(message *model.Message) wire.JSON {
	return model.Encoded(message, c.format, func() wire.JSON {
		plain := *message.Reply
		plain.Format = ""
		j := wire.JSON(bytes.Join(c.codec.Messages(nil, &model.Request{Messages: []*model.Message{{Reply: &plain}}}), nil))
		if plain.Text == "" {
			j = bytes.Replace(j, []byte(`,"content":null`), nil, 1)
		}
		if len(j) > 0 && message.Reply.Format == c.format {
			j = append(j[:len(j)-1].Raw(`,"reasoning_content":`), plain.Opaque...).Raw("}")
		}
		return j
	})
}

// asTemplate moves text that SAP would take for Jinja, such as a Helm chart, out into placeholder values.
func asTemplate(message []byte) (template, values wire.JSON) {
	if !hasMarkup(message) {
		return message, nil
	}
	text := string(message)
	content := gjson.Get(text, "content")
	if content.IsArray() {
		content = content.Get("#.text")
	}
	values = wire.JSON(`,"placeholder_values":{`)
	for i, piece := range content.Array() {
		if hasMarkup([]byte(piece.Str)) {
			name := "text" + strconv.Itoa(i)
			before, after, _ := strings.Cut(text, ":"+piece.Raw)
			template, text = template.Raw(before).Raw(`:"{{?`+name+`}}"`), after
			values = values.Comma().Quote(name).Raw(":").Raw(piece.Raw)
		}
	}
	return template.Raw(text), values.Raw("}")
}

func hasMarkup(text []byte) bool {
	return bytes.Contains(text, []byte("{{")) || bytes.Contains(text, []byte("{%")) || bytes.Contains(text, []byte("{#"))
}

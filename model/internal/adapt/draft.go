package adapt

import (
	"slices"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A draft is a copy of a request that rules rewrite. They replace its lists and messages, and change none in place.
type draft struct {
	model.Request
	form *form
	// applied lists the rules that made a difference.
	applied []*rule
	// origins leads from a rewritten message to the caller's.
	origins map[*model.Message]*model.Message
	// suspects are the caller's messages whose files a guess left out.
	suspects []*model.Message
	aliases  *aliases
}

func (f *form) rewrite(request *model.Request) *draft {
	d := &draft{Request: *request, form: f}
	var joinRoles *rule
	for _, r := range f.rules {
		switch {
		case r.last:
			joinRoles = r
		case r.request == nil || r.request(d):
			d.applied = append(d.applied, r)
		}
	}
	if joinRoles != nil && joinRoles.request(d) {
		d.applied = append(d.applied, joinRoles)
	}
	return d
}

// replaceMessages puts what change returns in each message's place, and reports whether any is new.
// The others keep their encodings.
func (d *draft) replaceMessages(change func(*model.Message) *model.Message) bool {
	changed := false
	for i, message := range d.Messages {
		replacement := change(message)
		if replacement == message {
			continue
		}
		if !changed {
			d.Messages, changed = slices.Clone(d.Messages), true
		}
		if d.origins == nil {
			d.origins = map[*model.Message]*model.Message{}
		}
		d.Messages[i], d.origins[replacement] = replacement, d.origin(message)
	}
	return changed
}

func (d *draft) origin(message *model.Message) *model.Message {
	if origin := d.origins[message]; origin != nil {
		return origin
	}
	return message
}

// replaceCalls changes each call, and the id and name of each result in the same way.
func (d *draft) replaceCalls(change func(transcript.Call) transcript.Call) bool {
	differs := func(call transcript.Call) bool {
		changed := change(call)
		return changed.ID != call.ID || changed.Name != call.Name || changed.Arguments != call.Arguments
	}
	return d.replaceMessages(func(message *model.Message) *model.Message {
		switch {
		case message.Reply != nil && slices.ContainsFunc(message.Reply.Calls, differs):
			reply := *message.Reply
			reply.Calls = slices.Clone(reply.Calls)
			for i, call := range reply.Calls {
				reply.Calls[i] = change(call)
			}
			return &model.Message{Reply: &reply}
		case message.Result != nil:
			if call := (transcript.Call{ID: message.Result.CallID, Name: message.Result.Name}); differs(call) {
				result, changed := *message.Result, change(call)
				result.CallID, result.Name = changed.ID, changed.Name
				return &model.Message{Result: &result}
			}
		}
		return message
	})
}

func (d *draft) shortenIDs() bool {
	return d.replaceCalls(func(call transcript.Call) transcript.Call {
		call.ID = wire.MistralID(call.ID)
		return call
	})
}

func (d *draft) respellInventedNames() bool {
	return d.replaceCalls(func(call transcript.Call) transcript.Call {
		if !wire.IsIdentifier(call.Name) && !d.offers(call.Name) {
			call.Name = alias(call.Name)
		}
		return call
	})
}

func (d *draft) offers(name string) bool {
	return d.Tools != nil && slices.ContainsFunc(d.Tools.Specs, func(spec *transcript.ToolSpec) bool { return spec.Name == name })
}

func (d *draft) usesTools() bool {
	return d.Tools != nil || slices.ContainsFunc(d.Messages, func(m *model.Message) bool { return m.Result != nil })
}

func (d *draft) hasSignedReply() bool {
	return slices.ContainsFunc(d.Messages, func(m *model.Message) bool { return m.Reply != nil && m.Reply.Opaque != nil })
}

func (d *draft) moveSchemaToPrompt() bool {
	if d.Output == nil || string(d.Output) != d.form.schema {
		return false
	}
	wire.MoveSchemaToPrompt(&d.Request)
	return true
}

// alternateRoles joins adjacent messages of the user's, and puts a reply between a result and the user.
func (d *draft) alternateRoles() bool {
	var list []*model.Message
	for _, message := range d.Messages {
		last := len(list) - 1
		switch {
		case message.Reply != nil && message.Reply.Text == "" && len(message.Reply.Calls) == 0: // adapters leave it out
		case last < 0 || message.Reply != nil || message.Result != nil || list[last].Reply != nil:
			list = append(list, message)
		case list[last].Result != nil:
			list = append(list, &model.Message{Reply: &transcript.Reply{Text: wire.Interlude}}, message)
		default:
			list[last] = &model.Message{User: slices.Concat(list[last].User, transcript.Text(""), message.User)}
		}
	}
	d.Messages, d.Quirks.AlternateRoles = list, true
	return true
}

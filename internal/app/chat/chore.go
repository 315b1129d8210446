package chat

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// chorePrompt matches the start of prompts that Open WebUI and LibreChat come with. Most of Open WebUI's are known by choreQuote.
var chorePrompt = textx.Regexp(`^(### Task:\nSummarize the conversation history that|Available Tools: \[|` +
	`You are Open WebUI's private|Your task is to reflect the speaker's|You have been provided with a set of responses from|` +
	`Provide a concise, 5-word-or-less title)`)

const choreQuote = "<chat_history>"

// isChore reports whether the client asks on its own account, as for a title, tags or follow-ups.
// Such a request has the id of the chat that it is about, and quotes that chat.
func (r *request) isChore() bool {
	if chore := r.header.Values(headerChore); chore != nil {
		return chore[0] != ""
	}
	text := r.last().parts[0].Text
	return len(r.exchanges) == 1 && (chorePrompt().MatchString(text) || chorePrompt().MatchString(r.system) || !r.Stream && strings.Contains(text, choreQuote))
}

// doChore asks the agent's model alone.
func (d *Door) doChore(ctx context.Context, agent *revision.Revision, caller toolbridge.Caller, request *request, out *reply) error {
	reply, err := d.Runtime.Complete(ctx, agent, caller, request.system, request.last().parts)
	if errors.Is(err, runtime.ErrModel) {
		return &apiError{status: http.StatusBadGateway, message: err.Error(), final: true}
	}
	if err != nil {
		return err
	}
	// A suggested follow-up is sent with one click, so a model must not be able to suggest an approval.
	out.say(anyApproval().ReplaceAllString(reply.Text, "approve"))
	out.usage = reply.Usage
	return nil
}

var anyApproval = textx.Regexp(`(?i)approve\W+` + codePattern)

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

// auxiliaryPrompt matches the start of prompts that Open WebUI and LibreChat come with. Most of Open WebUI's are known by auxiliaryQuote.
var auxiliaryPrompt = textx.Regexp(`^(### Task:\nSummarize the conversation history that|Available Tools: \[|` +
	`You are Open WebUI's private|Your task is to reflect the speaker's|You have been provided with a set of responses from|` +
	`Provide a concise, 5-word-or-less title)`)

const auxiliaryQuote = "<chat_history>"

// isAuxiliary reports whether the client asks on its own account, as for a title, tags or follow-ups.
// Such a request has the id of the chat that it is about, and quotes that chat.
func (r *request) isAuxiliary() bool {
	if task := r.header.Values(headerTask); task != nil {
		return task[0] != ""
	}
	text := r.last().parts[0].Text
	return len(r.exchanges) == 1 && (auxiliaryPrompt().MatchString(text) || auxiliaryPrompt().MatchString(r.system) || !r.Stream && strings.Contains(text, auxiliaryQuote))
}

// answerAuxiliary asks the agent's model alone.
func (api *API) answerAuxiliary(ctx context.Context, agent *revision.Revision, caller toolbridge.Caller, request *request, out *reply) error {
	reply, err := api.Runtime.Complete(ctx, agent, caller, request.system, request.last().parts)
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

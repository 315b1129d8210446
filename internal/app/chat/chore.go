package chat

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// chorePrompt matches the prompts that Open WebUI and LibreChat come with.
var chorePrompt = regexp.MustCompile(`^(### Task:\n|Available Tools: |You are Open WebUI's |Your task is to reflect the speaker's|` +
	`You have been provided with a set of responses|Provide a concise, 5-word-or-less title)|<chat_history>`)

// webUIRetrieval starts a real message to which Open WebUI has added excerpts of files.
const webUIRetrieval = "### Task:\nRespond to the user query"

// isChore reports whether the client asks on its own account, as for a title, tags or follow-ups.
// Such a request has the id of the chat that it is about, and quotes that chat.
func (r *request) isChore() bool {
	if chore := r.header.Values(headerChore); chore != nil {
		return chore[0] != ""
	}
	looksLikeOne := func(text string) bool {
		return chorePrompt.MatchString(text) && !strings.HasPrefix(text, webUIRetrieval)
	}
	return len(r.exchanges) == 1 && (looksLikeOne(r.last().parts[0].Text) || !r.Stream && looksLikeOne(r.system))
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
	out.say(anyApproval.ReplaceAllString(reply.Text, "approve"))
	out.usage = reply.Usage
	return nil
}

var anyApproval = regexp.MustCompile(`(?i)approve\W+` + codePattern)

// Package chat serves agents to chat clients, as the models of OpenAI's chat completions API.
//
// Such a client sends the whole conversation each time. The package finds where that leaves the chat's session,
// branches if the user has gone back, and sends the agent only what is new.
package chat

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

// An API serves the routes under /v1/. It keeps nothing between requests, so any replica can answer.
// Its server guards it and limits its requests' size.
type API struct {
	Runtime *runtime.Runtime
	// Agents is called for every request, so the list may change.
	Agents func() []*revision.Revision
	Logger *slog.Logger
}

// Routes returns the handlers by their patterns.
func (api *API) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /v1/models":            route(api.listModels),
		"GET /v1/models/{id...}":    route(api.getModel),
		"POST /v1/chat/completions": route(api.complete),
	}
}

// A route is a handler whose server refuses requests in OpenAI's shape too.
type route http.HandlerFunc

func (serve route) ServeHTTP(w http.ResponseWriter, r *http.Request) { serve(w, r) }

// Refuse implements a2aserver.Refuser.
func (route) Refuse(w http.ResponseWriter, status int, message string) {
	(&apiError{status: status, message: message}).write(w)
}

// User implements a2aserver.UserNamer.
func (route) User(header http.Header) string {
	return cmp.Or(header.Get(headerWebUIEmail), header.Get(headerWebUIUser))
}

func (api *API) listModels(w http.ResponseWriter, r *http.Request) {
	models := []openai.Model{}
	for _, agent := range access.From(r.Context()).Usable(api.Agents()) {
		models = append(models, asModel(agent))
	}
	writeJSON(w, http.StatusOK, struct {
		Object string         `json:"object"`
		Data   []openai.Model `json:"data"`
	}{"list", models})
}

func (api *API) getModel(w http.ResponseWriter, r *http.Request) {
	agent, err := api.agent(r.Context(), r.PathValue("id"))
	if err != nil {
		api.explain(err).write(w)
		return
	}
	writeJSON(w, http.StatusOK, asModel(agent))
}

func asModel(agent *revision.Revision) openai.Model {
	return openai.Model{ID: agent.ID(), Object: "model", OwnedBy: agent.Namespace, Permission: []openai.Permission{}}
}

func (api *API) agent(ctx context.Context, id string) (*revision.Revision, error) {
	agent := revision.Find(access.From(ctx).Usable(api.Agents()), id)
	if agent == nil {
		message := fmt.Sprintf("no agent %.100q is served here: GET /v1/models lists those that are", id)
		return nil, &apiError{status: http.StatusNotFound, code: "model_not_found", message: message}
	}
	return agent, nil
}

func (api *API) complete(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(r)
	if err != nil {
		api.explain(err).write(w)
		return
	}
	out := newReply(w, request)
	defer out.keepAlive()()
	if err := api.answer(r, request, out); err != nil {
		failure := api.explain(err)
		failure.final = failure.final || !request.recognizable()
		out.fail(failure)
		return
	}
	out.finish()
}

func (api *API) answer(r *http.Request, request *request, out *reply) error {
	agent, err := api.agent(r.Context(), request.Model)
	if err != nil {
		return err
	}
	caller := a2aserver.Caller(r.Header)
	if request.isAuxiliary() {
		return api.answerAuxiliary(r.Context(), agent, caller, request, out)
	}
	chat, err := api.open(agent, caller, request, out)
	if err != nil {
		return err
	}
	// A client closes a stream to stop the reply. One that gives up on a whole reply may well ask for it again.
	ctx := r.Context()
	if !request.Stream {
		ctx = context.WithoutCancel(ctx)
	}
	chat.client = r.Context()
	return chat.answer(ctx)
}

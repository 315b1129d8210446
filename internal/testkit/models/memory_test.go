//go:build models

package models

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/transcript"
)

const rememberer = `
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: rememberer}
spec:
  harnessRef: {name: memory}
  template: {inline: {modelConfig: {name: chat}, systemPrompt: Remember.}}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Harness
metadata: {name: memory}
spec: {kagent: {memory: {modelConfigRef: {name: embeddings}}}}`

// The questions are worded unlike their facts, so that only meaning can match them.
var facts = []struct{ fact, question string }{
	{"Orders are stored in PostgreSQL.", "Which database holds the purchases?"},
	{"The user is allergic to peanuts.", "Is there any food I should avoid eating?"},
	{"Releases are deployed on Tuesday mornings.", "What day do we ship new versions?"},
	{"The user's dog is called Biscuit.", "What is the name of my pet?"},
}

var unrelated = []string{"How tall is Mount Everest?", "Who painted the Mona Lisa?", "Explain the offside rule.", "Translate thank you into French."}

var embeddingModel = rig.Trained{Rig: "embedding", Name: "minilm", Parameters: map[string]int{"num_thread": 1}}

// A memory is an agent with a real embedding model. Its chat model is a script that saves what it is told to.
type memory struct {
	*user
	chat *scripted.Model
}

func newMemory(t *testing.T, spec, url string) *memory {
	chat := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		_, arguments, save := strings.Cut(request.Text(), "Save: ")
		if save && request.Results() == nil {
			return scripted.Call("save_memory", gjson.Get(arguments, "{content}").Raw), nil
		}
		return scripted.Say("Done."), nil
	})
	u := newUser(t, rememberer, modelConfig("chat", "provider: OpenAI, model: scripted"), modelConfig("embeddings", spec))
	u.flags = []string{"--url", "chat=" + chat.Serve(t), "--url", "embeddings=" + url}
	return &memory{u, chat}
}

func (m *memory) save(fact string) { m.answer("--task", fmt.Sprintf(`Save: {"content":%q}`, fact)) }

// recall asks in a new session, and returns the facts that reached the model.
func (m *memory) recall(question string) string {
	m.answer("--task", question)
	requests := m.chat.Requests()
	return factsWhere(func(fact string) bool { return strings.Contains(requests[len(requests)-1].Text(), fact) })
}

func factsWhere(holds func(string) bool) string {
	var found []string
	for _, f := range facts {
		if holds(f.fact) {
			found = append(found, f.fact)
		}
	}
	return strings.Join(found, " ")
}

// similarity asks Ollama itself, whose vectors have unit length.
func similarity(t *testing.T, ollama, a, b string) (cosine float64) {
	body := fmt.Sprintf(`{"model":"minilm","input":[%q,%q]}`, a, b)
	vectors := gjson.GetBytes(rig.Post(t, ollama+"/api/embed", []byte(body)), "embeddings").Array()
	other := vectors[1].Array()
	for i, x := range vectors[0].Array() {
		cosine += x.Num * other[i].Num
	}
	return cosine
}

func TestMemory(t *testing.T) {
	ollama := rig.TrainedOllama(t, embeddingModel)
	for provider, path := range map[string]string{"Ollama": "", "OpenAI": "/v1"} {
		t.Run(provider, func(t *testing.T) {
			m := newMemory(t, "model: minilm, provider: "+provider, ollama+path)
			for _, f := range facts {
				m.save(f.fact)
			}
			found := 0
			for _, f := range facts {
				recalled := m.recall(f.question)
				rig.Equal(t, f.question, recalled, factsWhere(func(fact string) bool { return similarity(t, ollama, f.question, fact) >= 0.3 }))
				if recalled == f.fact {
					found++
				}
			}
			t.Logf("RATE memory: %d of %d related questions found their fact and no other", found, len(facts))
			for _, question := range unrelated {
				rig.Equal(t, question, m.recall(question), "")
			}
			rig.Equal(t, "a question longer than the model's 512 tokens", m.recall(strings.Repeat(facts[0].question+" ", 200)), facts[0].fact)
		})
	}
}

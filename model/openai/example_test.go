package openai_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/openai"
	"github.com/bridle/bridle/runtime/revision"
)

func ExampleNew() {
	server := httptest.NewServer(modeltest.Events(`{"choices":[{"delta":{"content":"Hello."}}]}`, "[DONE]"))
	defer server.Close()

	m, err := openai.New(&revision.Model{Type: revision.OpenAI, Model: "gpt-5.4-mini", BaseURL: server.URL}, nil)
	if err != nil {
		log.Fatal(err)
	}
	request := &model.Request{Messages: []*model.Message{modeltest.User("Hello?")}, Stream: true}
	if _, err := m.Generate(context.Background(), request, func(delta model.Delta) { fmt.Print(delta.Text) }); err != nil {
		log.Fatal(err)
	}
	// Output: Hello.
}

package gemini_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/gemini"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

func ExampleNew() {
	server := httptest.NewServer(modeltest.Events(`{"candidates":[{"content":{"parts":[{"text":"Hello."}]},"finishReason":"STOP"}]}`))
	defer server.Close()

	m, err := gemini.New(&revision.Model{Type: revision.Gemini, Model: "gemini-3.8-flash", APIKey: "key", BaseURL: server.URL}, nil)
	if err != nil {
		log.Fatal(err)
	}
	request := &model.Request{System: "Be brief.", Messages: []*model.Message{modeltest.User("Hello?")}, Stream: true}
	_, err = m.Generate(context.Background(), request, func(delta model.Delta) { fmt.Println(delta.Text) })
	fmt.Println(err)
	// Output:
	// Hello.
	// <nil>
}

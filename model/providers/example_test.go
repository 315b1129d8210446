package providers_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func ExampleNew() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices":[{"message":{"content":"Hello."}}]}`)
	}))
	defer server.Close()

	m, err := providers.New(&revision.Model{Type: revision.OpenAI, Model: "gpt-5.4-mini", BaseURL: server.URL}, nil)
	if err != nil {
		log.Fatal(err)
	}
	request := &model.Request{Messages: []*model.Message{{User: transcript.Text("Hello?")}}}
	reply, err := m.Generate(context.Background(), request, func(model.Delta) {})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text)
	// Output: Hello.
}
